from django.urls import path, re_path

from dashboard.access import login, oidc, probes, tokens

urlpatterns = [
    path("healthz", probes.healthz, name="healthz"),
    path("readyz", probes.readyz, name="readyz"),
    path("login/", login.LoginView.as_view(), name="login"),
    path("logout/", login.LogoutView.as_view(), name="logout"),
    path("login/oidc/", oidc.start, name="oidc"),
    # allauth looks this one up, by this name and with this argument.
    re_path(r"^login/(?P<provider_id>oidc)/callback/$", oidc.callback, name="openid_connect_callback"),
    path("settings/tokens/", tokens.tokens, name="tokens"),
]
