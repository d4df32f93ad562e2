import pytest

from decisions.alerts.rules import RuleSpec
from decisions.cluster.errors import InputError
from decisions.diagnosis.risks import RiskCode
from decisions.models import StoredRule
from decisions.services.acceptances import accept_risk
from decisions.services.alerts import save_rule
from decisions.services.record.risks import record_failed_check
from tests import factories as make
from tests.factories import at


@pytest.fixture(autouse=True)
def _channels(channel):
    channel()
    channel("pager", takes="pages")


def test_a_new_risk_is_one_ticket_however_its_words_change(cluster, see):
    make.checked(cluster, make.risk())
    assert see(0, 5) == []
    [fired] = see(7)
    assert (fired.data.severity, fired.data.rule, fired.data.subject) == ("ticket", "risk-found", "shop/web")
    assert fired.data.url.endswith("/clusters/prod/risks/?risk=hpa-exceeds-capacity&q=shop%2Fweb")
    assert fired.data.fixes[0].verified
    make.checked(cluster, make.risk(summary="Other words."), when=at(minutes=8))
    record_failed_check(cluster, "It failed.", at(minutes=9))
    assert see(10, 30) == []


@pytest.mark.parametrize("how", ["accepted", "closed"])
def test_it_resolves(cluster, see, how):
    make.checked(cluster, make.risk())
    see(0, 7)
    if how == "accepted":
        accept_risk(cluster, "hpa-exceeds-capacity", "shop/web", "By design.")
    else:
        make.checked(cluster, when=at(minutes=8))
    assert [(one.type, one.data.outcome) for one in see(9, 12)] == [("alert.resolved", "cleared")]


def test_a_first_check_sends_one_ticket_for_each_code_and_a_later_risk_its_own(cluster, see):
    many = [make.risk(f"shop/w{number}", code) for code in RiskCode for number in range(50)]
    make.checked(cluster, *many)
    sent = see(0, 7)
    assert sorted(one.data.title for one in sent) == sorted(f"Risk in 50 workloads: {code.label}" for code in RiskCode)
    assert "shop/w9 and 40 more" in sent[0].data.summary
    make.checked(cluster, *many[1:], make.risk("shop/new"), when=at(minutes=10))
    assert [(one.type, one.data.subject) for one in see(10, 17)] == [("alert.fired", "shop/new")]


def test_rules_stored_by_the_last_release_do_not_keep_it_from_firing(cluster, see):
    for name in ("workload-stuck", "other-findings"):
        StoredRule.objects.create(
            name=name, origin="dashboard", detail=f'{{"name":"{name}","when":"{name}","severity":"page"}}'
        )
    make.checked(cluster, make.risk())
    assert [one.data.severity for one in see(0, 7)] == ["ticket"]


def test_no_rule_can_page_for_a_risk():
    with pytest.raises(InputError, match="always a ticket"):
        save_rule(RuleSpec(name="loud", when="risk-found", severity="page"))
