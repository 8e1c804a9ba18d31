"""Prints payments that settle expenses given as PAYER:AMOUNT:SHARER,SHARER. Exact to the cent."""

import re
import sys
from collections import Counter
from decimal import Decimal

balances: Counter[str] = Counter()
for expense in sys.argv[1:]:
    parts = re.fullmatch(r"([^:]+):\s*(\d+(?:\.\d\d?)?)\s*:([^:,]+(?:,[^:,]+)*)", expense)
    if not parts:
        sys.exit(f"{expense!r} is not PAYER:AMOUNT:SHARER,SHARER with an amount such as 1200.50")
    cents, sharers = int(Decimal(parts[2]) * 100), parts[3].split(",")
    balances[parts[1].strip()] += cents
    share, odd_cents = divmod(cents, len(sharers))
    for place, sharer in enumerate(sharers):
        balances[sharer.strip()] -= share + (place < odd_cents)

if not any(balances.values()):
    print("Nobody owes anything.")
while any(balances.values()):
    (creditor, credit), *_, (debtor, debt) = balances.most_common()
    amount = min(credit, -debt)
    balances.update({creditor: -amount, debtor: amount})
    print(f"{debtor} pays {creditor} {Decimal(amount) / 100:.2f}")
