"""The file's `alerts`, the first channel's flag, and the manual."""

import json
import re
from pathlib import Path

import msgspec
import pytest

from dashboard.cli.alerts import warn_of_refused_channels
from decisions.alerts.guard import AllowList
from decisions.alerts.message import AlertData, AlertMessage
from decisions.alerts.rules import CONDITIONS, RuleSpec, as_duration, rules_in_force, seconds_in
from decisions.alerts.sealing import unseal
from decisions.alerts.transports import TRANSPORTS
from decisions.alerts.transports.base import Destination
from decisions.cluster.errors import InputError
from decisions.models import Channel
from decisions.services.alerts import remove_rule, save_rule
from decisions.services.channels import change_channel, remove_channel
from decisions.services.configuration import apply_configuration
from decisions.services.declared_channels import ChannelSpec, declare_first_channel

MANUAL = Path(__file__).parents[2] / "docs/alerts.md"
URL = "https://hooks.example/t0ps3cret"


@pytest.fixture
def configure(db, settings, tmp_path):
    def apply(text):
        settings.CONFIG_FILE = str(tmp_path / "whyscale.yaml")
        Path(settings.CONFIG_FILE).write_text(text)
        apply_configuration()

    return apply


def test_the_file_sets_channels_and_rules_and_they_are_read_only_elsewhere(configure, monkeypatch, tmp_path):
    monkeypatch.setenv("HOOK", URL)
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbf" + b"k" * 32 + b"\r\n")
    save_rule(RuleSpec(name="workload-stuck", after="1h"))
    configure(f"""
        alerts:
          channels:
            - {{name: chat, kind: slack, url_env: HOOK}}
            - {{name: pager, kind: pagerduty, secret_file: {tmp_path}/key}}
          rules:
            - {{name: workload-stuck, after: 20m, channels: [pager]}}
    """)
    chat, pager = Channel.objects.all()
    assert (unseal(chat.sealed).url, unseal(pager.sealed).secret, pager.takes) == (URL, "k" * 32, "pages")
    rule = rules_in_force()["workload-stuck"].rule
    assert (rule.after, rule.severity) == (1200, "page")
    for change in (
        lambda: change_channel(chat, Destination(URL)),
        lambda: remove_channel(chat),
        lambda: save_rule(RuleSpec(name="workload-stuck")),
        lambda: remove_rule("workload-stuck"),
    ):
        with pytest.raises(InputError, match="set by the configuration file"):
            change()
    Channel.objects.update(failures=3)
    apply_configuration()
    assert list(Channel.objects.values_list("pk", "failures")) == [(chat.pk, 3), (pager.pk, 3)]
    configure("alerts:")
    assert (Channel.objects.count(), rules_in_force()["workload-stuck"].rule.after) == (0, 3600)


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ("channels: [{name: a, kind: mail, url: URL}]", "kind is one of"),
        ("channels: [{name: default, kind: slack, url: URL}]", "kept for"),
        ("channels: [{name: a, kind: slack}]", "needs a URL"),
        ("channels: [{name: URL, kind: slack}]", "lower-case letters"),
        ("channels: [{name: a, kind: slack, url_env: URL}]", "variable for its url is missing"),
        ("channels: [{name: a, kind: slack, url_file: URL}]", "file for its url is missing"),
        ("channels: [{name: a, kind: slack, url: URL, url_env: B}]", "only one of"),
        ("channels: [{name: a, kind: slack, url: 'ftp://t0ps3cret'}]", "must start with"),
        ("channels: [{name: a, kind: slack, url: 'http://[t0ps3cret'}]", "must start with"),
        ("channels: [{name: a, kind: slack, url: URL, takes: some}]", "takes one of"),
        ("channels: [{name: a, kind: webhook, url: URL, secret: t0ps3cret}]", "at least 24 bytes"),
        ("channels: [{name: a, kind: pagerduty, secret: t0ps3cret}]", "32-character"),
        ("channels: [{name: a, kind: slack, url: URL}, {name: a, kind: slack, url: URL}]", "2 times"),
        ("channels: [{name: a, kind: slack, url: URL: {]", "line 1"),
        ("rules: [{name: mine}]", "needs `when`"),
        ("rules: [{name: workload-stuck, when: zone-imbalance}]", "keeps its condition"),
        ("rules: [{name: workload-stuck, after: soon}]", "not a duration"),
        ("rules: [{name: workload-stuck, after: -1}]", "not a duration"),
        ("rules: [{name: workload-stuck, severity: high}]", "page or ticket"),
        ("rules: [{name: workload-stuck, causes: [max-size]}]", "not a cause code"),
        ("rules: [{name: workload-stuck, namespaces: ['']}]", "one name or pattern"),
        ("rules: [{name: workload-stuck, channels: [nobody]}]", "does not exist"),
        ("rules: [{name: workload-stuck}, {name: workload-stuck}]", "more than once"),
        ("rules: [{name: group-near-max, percent: 0}]", "from 1 to 100"),
    ],
)
def test_a_mistake_is_named_without_the_secret_and_changes_nothing(configure, section, words):
    with pytest.raises(InputError, match=words) as caught:
        configure(f"alerts: {{{section.replace('URL', repr(URL))}}}")
    assert "t0ps3cret" not in str(caught.value)
    assert not Channel.objects.exists()


@pytest.mark.parametrize(
    ("target", "kind"),
    [
        ("https://hooks.slack.com/services/T/B/x", "slack"),
        ("https://prod-1.westus.logic.azure.com:443/workflows/x?sig=y", "teams"),
        ("https://a.b.environment.api.powerplatform.com/powerautomate/x", "teams"),
        ("http://alertmanager.example:9093/api/v2/alerts", "alertmanager"),
        ("alertmanager:http://alertmanager.example:9093", "alertmanager"),
        (f"PagerDuty:{'k' * 32}", "pagerduty"),
        (URL, "webhook"),
    ],
)
def test_one_value_is_enough_for_the_first_channel(db, target, kind):
    declare_first_channel(target)
    assert [(channel.kind, channel.read_only) for channel in Channel.objects.all()] == [(kind, True)]
    declare_first_channel("")
    assert not Channel.objects.exists()


def test_a_channel_that_the_guard_would_refuse_is_named_at_start(channel, receiver, settings, caplog):
    channel()
    declare_first_channel(URL)
    warn_of_refused_channels()
    assert caplog.messages == []
    settings.ALERT_ALLOW = AllowList()
    warn_of_refused_channels()
    assert ([message.split()[1] for message in caplog.messages], receiver.requests) == (["ops"], [])


@pytest.mark.parametrize(("text", "seconds"), [(90, 90), ("90s", 90), ("10 min", 600), ("1H30M", 5400), ("0", 0)])
def test_durations(text, seconds):
    assert seconds_in(text) == seconds_in(as_duration(seconds)) == seconds


def test_the_manual_has_each_rule_with_its_defaults():
    rows = re.findall(r"^\| `([a-z-]+)` \|.*\| (page|ticket)\b.*\| (\w+) \| (\w+) \|$", MANUAL.read_text(), re.M)
    defaults = [condition.default for condition in CONDITIONS.values()]
    assert rows == [(r.name, r.severity, as_duration(r.after), as_duration(r.clear_after)) for r in defaults]


def test_the_manual_has_each_kind_and_setting():
    names = [*TRANSPORTS, *RuleSpec.__struct_fields__, *ChannelSpec.__struct_fields__]
    assert [name for name in names if f"`{name}`" not in MANUAL.read_text()] == []


def test_the_manuals_file_works(configure, monkeypatch):
    for name in ("SLACK_URL", "SHOP_URL"):
        monkeypatch.setenv(name, URL)
    monkeypatch.setenv("PAGERDUTY_KEY", "k" * 32)
    configure(re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.S)[1])
    assert Channel.objects.count() == 3


def test_the_manuals_body_is_the_contract():
    example = re.search(r"```json\n(.*?)```", MANUAL.read_text(), re.S)[1]
    assert json.loads(msgspec.json.encode(msgspec.json.decode(example, type=AlertMessage))) == json.loads(example)
    assert set(json.loads(example)["data"]) == set(AlertData.__struct_fields__)
