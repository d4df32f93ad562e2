"""One module for each kind of receiver. A transport only builds requests; `decisions.alerts.sender` sends them."""

from decisions.alerts.transports.alertmanager import Alertmanager
from decisions.alerts.transports.base import Transport
from decisions.alerts.transports.pagerduty import PagerDuty
from decisions.alerts.transports.slack import Slack
from decisions.alerts.transports.teams import Teams
from decisions.alerts.transports.webhook import Webhook

TRANSPORTS: dict[str, Transport] = {
    "webhook": Webhook(),
    "slack": Slack(),
    "pagerduty": PagerDuty(),
    "teams": Teams(),
    "alertmanager": Alertmanager(),
}
