"""A prepared statement does what SQLAlchemy would have done with it."""

import random

import pytest
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.exc import IntegrityError

from memory.people import accounts
from memory.prepared import Prepared, mappings

ADD = Prepared(insert(accounts).returning(accounts.c.scope))
CHANGE = Prepared(update(accounts).where(accounts.c.scope == bindparam("of")))
AMONG = Prepared(
    select(accounts)
    .where(accounts.c.scope.in_(bindparam("scopes", expanding=True)), accounts.c.channel != "terminal")
    .where(accounts.c.blocked == bindparam("is_blocked"))
    .order_by(accounts.c.scope)
    .limit(5)
)
CHOICES = {
    "name": ["", "it's", "?", ":name", "名前"],
    "role": [None, "child"],
    "blocked": [True, False],
    "permissions": [[], [["/remind", False]]],
}


def account(scope):
    return {"scope": scope, "person": scope, "channel": "telegram", "user_id": str(scope), "name": "Secret"}


def test_any_mix_of_parameters_stores_and_finds_what_sqlalchemy_does(store):
    chance = random.Random(7)
    with store.writing() as db:
        added = ADD.run_each(db, [account(scope) for scope in (12, 10, 11)])
        assert [scope for (scope,) in added] == [12, 10, 11]
        for _ in range(60):
            scope = chance.choice([10, 11, 12])
            values = {name: chance.choice(CHOICES[name]) for name in chance.sample(list(CHOICES), 2)}
            assert CHANGE.run(db, of=scope, **values) == 1
            stored = db.execute(select(accounts).filter_by(scope=scope)).one()._asdict()
            assert stored.items() >= (values | {"timezone": "", "in_workspace": False}).items()
            scopes = chance.sample([2, 10, 11, 12], chance.randrange(5))
            wanted = {"scopes": scopes, "is_blocked": chance.random() < 0.5}
            assert repr(mappings(db, AMONG, wanted)) == repr(mappings(db, AMONG.statement, wanted))
        assert CHANGE.run(db, of=99, name="Nobody") == 0


def test_a_missing_parameter_is_not_taken_from_an_earlier_call(store):
    with store.reading() as db:
        assert AMONG.all(db, scopes=[1], is_blocked=True) == []
        with pytest.raises(Exception, match="is_blocked"):
            AMONG.all(db, scopes=[1])


def test_its_error_is_sqlalchemys_and_quotes_no_value(store):
    with pytest.raises(IntegrityError) as raised, store.writing() as db:
        ADD.run_each(db, [account(10), account(10)])
    assert "Secret" not in str(raised.value)
