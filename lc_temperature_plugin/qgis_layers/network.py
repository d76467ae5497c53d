"""Requests through QGIS's network stack, so that its proxy and certificate settings apply."""

from __future__ import annotations

from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from qgis.core import QgsApplication, QgsNetworkAccessManager, QgsProcessingUtils
from qgis.PyQt.QtCore import QEventLoop, QTimer, QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkProxyQuery, QNetworkReply, QNetworkRequest

from ..core.catalogues.network import JSON_HEADERS, POLL, Answer, Network

_Attribute, _Proxy = QNetworkRequest.Attribute, QNetworkProxy.ProxyType


class QgisNetwork(Network):
    def __init__(self) -> None:
        self._open: dict[Future[Answer], QNetworkReply] = {}

    def send(self, address: str, body: bytes | None) -> Future[Answer]:
        # Not QgsBlockingNetworkRequest, which would write a token into QGIS's cache on disk.
        request = QNetworkRequest(QUrl(address))
        request.setAttribute(_Attribute.CacheLoadControlAttribute, QNetworkRequest.CacheLoadControl.AlwaysNetwork)
        request.setAttribute(_Attribute.CacheSaveControlAttribute, False)
        request.setAttribute(_Attribute.RedirectPolicyAttribute, QNetworkRequest.RedirectPolicy.ManualRedirectPolicy)
        for name, value in JSON_HEADERS.items():
            request.setRawHeader(name.encode(), value.encode())
        manager = QgsNetworkAccessManager.instance()
        reply = manager.get(request) if body is None else manager.post(request, body)
        future: Future[Answer] = Future()
        self._open[future] = reply
        future.add_done_callback(self._close)
        return future

    def wait(self) -> None:
        loop, timer = QEventLoop(), QTimer()
        timer.timeout.connect(loop.quit)
        timer.start(round(1000 * POLL))
        for reply in self._open.values():
            reply.finished.connect(loop.quit)
        if not any(reply.isFinished() for reply in self._open.values()):
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        for future, reply in list(self._open.items()):
            if reply.isFinished():
                future.set_result(_answer(reply))

    def _close(self, future: Future[Answer]) -> None:
        reply = self._open.pop(future)
        reply.abort()
        reply.deleteLater()

    def gdal_options(self, address: str) -> dict[str, str]:
        """GDAL makes its own connections, and knows neither the certificates that QGIS trusts nor its exceptions."""
        return {**self._certificates, **self._proxy(address)}

    @cached_property
    def _certificates(self) -> dict[str, str]:
        trusted = bytes(QgsApplication.authManager().trustedCaCertsPemText())
        if not trusted:
            return {}
        file = Path(QgsProcessingUtils.generateTempFilename("certificates.pem"))
        file.write_bytes(trusted)
        # Any of them may be set in the environment, and GDAL's versions rank them differently.
        return dict.fromkeys(("GDAL_CURL_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"), str(file))

    @staticmethod
    def _proxy(address: str) -> dict[str, str]:
        manager = QgsNetworkAccessManager.instance()
        proxy = manager.proxyFactory().queryProxy(QNetworkProxyQuery(QUrl(address)))[0]
        if proxy.type() == _Proxy.DefaultProxy or not (proxy.hostName() or manager.fallbackProxy().hostName()):
            return {}
        if not proxy.hostName():
            return {"GDAL_HTTP_PROXY": ""}
        scheme = "socks5h" if proxy.type() == _Proxy.Socks5Proxy else "http"
        options = {"GDAL_HTTP_PROXY": f"{scheme}://{proxy.hostName()}:{proxy.port()}"}
        if proxy.user():
            options["GDAL_HTTP_PROXYUSERPWD"] = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}"
        return options


def _answer(reply: QNetworkReply) -> Answer:
    status = reply.attribute(_Attribute.HttpStatusCodeAttribute) or 0
    if status < 400 and reply.error() != QNetworkReply.NetworkError.NoError:
        return Answer()
    return Answer(status, bytes(reply.readAll()), bytes(reply.rawHeader(b"Retry-After")).decode("latin-1"))
