"""Requests through QGIS's network stack, so that its proxy and certificate settings apply."""

from __future__ import annotations

from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtCore import QEventLoop, QTimer, QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkProxyQuery, QNetworkReply, QNetworkRequest

from ..core.catalogues.network import JSON_HEADERS, Answer, Network
from ..core.progress import Progress

_Attribute, _Proxy = QNetworkRequest.Attribute, QNetworkProxy.ProxyType
_POLL_MILLISECONDS = 100


class QgisNetwork(Network):
    def send(self, address: str, body: bytes | None, progress: Progress) -> Answer:
        # Not QgsBlockingNetworkRequest, which would write a token into QGIS's cache on disk.
        request = QNetworkRequest(QUrl(address))
        request.setAttribute(_Attribute.CacheLoadControlAttribute, QNetworkRequest.CacheLoadControl.AlwaysNetwork)
        request.setAttribute(_Attribute.CacheSaveControlAttribute, False)
        request.setAttribute(_Attribute.RedirectPolicyAttribute, QNetworkRequest.RedirectPolicy.ManualRedirectPolicy)
        for name, value in JSON_HEADERS.items():
            request.setRawHeader(name.encode(), value.encode())
        manager = QgsNetworkAccessManager.instance()
        reply = manager.get(request) if body is None else manager.post(request, body)
        loop, timer = QEventLoop(), QTimer()
        reply.finished.connect(loop.quit)
        timer.timeout.connect(loop.quit)
        timer.start(_POLL_MILLISECONDS)
        while not (reply.isFinished() or progress.cancelled()):
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        status = reply.attribute(_Attribute.HttpStatusCodeAttribute) or 0
        whole = reply.isFinished() and (status >= 400 or reply.error() == QNetworkReply.NetworkError.NoError)
        retry_after = bytes(reply.rawHeader(b"Retry-After")).decode("latin-1")
        answer = Answer(status, bytes(reply.readAll()), retry_after) if whole else Answer()
        reply.abort()
        reply.deleteLater()
        return answer

    def gdal_options(self, address: str) -> dict[str, str]:
        """GDAL makes its own connections, and learns QGIS's proxy only once, without its exceptions."""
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
