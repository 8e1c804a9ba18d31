"""The files, in the home, by which a restore tells the next start what happened."""

RESTORED = "run/restored"  # from a restore until the next start
RESTORED_BLINDLY = "run/restored-blindly"  # likewise, if nobody can tell what was delivered since the backup
