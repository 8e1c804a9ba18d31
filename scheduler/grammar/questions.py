"""What is asked when words leave a time open."""

from scheduler.grammar.when import When
from scheduler.zones import ScheduleError

EXAMPLES = "Write one like 'in 20m', 'tomorrow 9:00', 'weekdays 8:00', 'every 2h' or '0 9 * * 1-5'."
WHICH_DAY = "On which day? Write it like 'today', 'friday' or '3 May'."
WHICH_TIME = "At what time? Write it like 8am or 20:00."
HOW_OFTEN = "How often, and when? Write it like 'daily 8:00 and 20:00' or 'every other tuesday'."
WHICH_HOURS = "From what time to what time? Write it like 'from 9:00 to 17:00'."


class UnclearTime(ScheduleError):
    """The text is a question for the person: part of the time can be read in two ways, or not at all."""

    known = When()  # what an answer is added to
    rest = ""
