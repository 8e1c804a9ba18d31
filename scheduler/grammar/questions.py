"""What is asked when words leave a time open."""

from i18n import tr, tr_noop
from scheduler.grammar.when import When
from scheduler.zones import ScheduleError

EXAMPLES = tr_noop("Write one like 'in 20m', 'tomorrow 9:00', 'weekdays 8:00', 'every 2h' or '0 9 * * 1-5'.")
WHICH_DAY = tr_noop("On which day? Write it like 'today', 'friday' or '3 May'.")
WHICH_TIME = tr_noop("At what time? Write it like 8am or 20:00.")
HOW_OFTEN = tr_noop("How often, and when? Write it like 'daily 8:00 and 20:00' or 'every other tuesday'.")
WHICH_END = tr_noop("Until which day? Write it like 'daily until 3 May'.")
WHICH_HOURS = tr_noop("From what time to what time? Write it like 'from 9:00 to 17:00'.")


class UnclearTime(ScheduleError):
    """The text is a question for the person: part of the time can be read in two ways, or not at all."""

    known = When()  # what an answer is added to
    rest = ""

    def __init__(self, question: str) -> None:
        super().__init__(tr(question))
