"""Sets up the proxy of a connection as kubectl does."""

import ssl
from base64 import b64encode
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from decisions.sources.connection import UnreadableClusterError

_SCHEMES = ("http", "https", "socks5", "socks5h")


def use_proxy(configuration: Any, proxy_url: str | None, tls: ssl.SSLContext) -> None:
    """`proxy_url` is the kubeconfig's. Without one, HTTPS_PROXY and NO_PROXY apply."""
    from kubernetes.client.rest import should_bypass_proxies

    if proxy_url:
        configuration.no_proxy = ""
    elif not configuration.proxy or should_bypass_proxies(configuration.host, configuration.no_proxy or ""):
        return
    address = proxy_url or configuration.proxy
    # The URL may hold a password, so no message quotes it.
    problem = "The kubeconfig's proxy-url" if proxy_url else "The proxy in HTTPS_PROXY or HTTP_PROXY"
    try:
        url = urlsplit(address if proxy_url or "://" in address else f"http://{address}")
        is_valid = url.scheme in _SCHEMES and url.hostname and url.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UnreadableClusterError(f"{problem} is not a URL such as http://host:3128 or socks5://host:1080.")
    if url.scheme.startswith("socks"):
        # kubectl lets the proxy resolve the server's name, which may be known only behind it.
        configuration.proxy = url._replace(scheme="socks5h").geturl()
        return
    configuration.proxy = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    if url.username is not None:
        login = b64encode(unquote_to_bytes(f"{url.username}:{url.password or ''}")).decode()
        configuration.proxy_headers = {"Proxy-Authorization": f"Basic {login}"}
    if url.scheme == "https" and proxy_url:
        # kubectl checks the proxy's certificate against the cluster's authority.
        configuration.proxy_ssl_context = tls
