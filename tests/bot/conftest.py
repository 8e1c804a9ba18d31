from tests.support import REMOVABLE, has_feature

collect_ignore = [name for name in REMOVABLE if not has_feature(name)]
