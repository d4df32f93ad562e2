from django.urls import path

from dashboard.alerts import channels, rules, views

app_name = "alerts"
urlpatterns = [
    path("", views.alert_list, name="list"),
    path("rules/", rules.rule_list, name="rules"),
    path("new-rule/", rules.new_rule, name="new-rule"),
    path("rules/<slug:name>/", rules.rule_page, name="rule"),
    path("channels/", channels.channel_list, name="channels"),
    path("new-channel/", channels.new_channel, name="new-channel"),
    path("channels/<slug:name>/", channels.channel_page, name="channel"),
    path("silences/", views.silence_list, name="silences"),
    path("<slug:uid>/", views.alert_page, name="alert"),
]
