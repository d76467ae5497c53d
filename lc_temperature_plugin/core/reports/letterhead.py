"""Whose document it is: its title, author, date and logo."""

from __future__ import annotations

import base64
import io
from typing import NamedTuple

from ..errors import UserError
from ..outputs import PathLike
from ..text import tr

LARGEST_LOGO = 900  # pixels along a side: sharp in print, and small in a file
WIDEST_LOGO = 3.5  # times the height that it is given


class Logo(NamedTuple):
    png: bytes
    width: int
    height: int

    @property
    def base64(self) -> str:
        return base64.b64encode(self.png).decode("ascii")

    def size(self, room: float) -> tuple[float, float]:
        """Its width and height in a place that is `room` high."""
        scale = room / max(self.height, self.width / WIDEST_LOGO)
        return self.width * scale, self.height * scale

    def tag(self, room: float, attributes: str = "") -> str:
        """As HTML, with the caller's own `attributes`."""
        width, height = (max(round(side), 1) for side in self.size(room))
        return f'<img {attributes} alt="" width="{width}" height="{height}" src="data:image/png;base64,{self.base64}">'


class Letterhead(NamedTuple):
    title: str = ""
    author: str = ""
    date: str = ""
    logo: Logo | None = None

    @property
    def byline(self) -> str:
        return " · ".join(filter(None, [self.author, self.date]))


NO_LETTERHEAD = Letterhead()


def read_logo(path: PathLike) -> Logo:
    from PIL import Image, ImageOps  # matplotlib's own dependency

    content = io.BytesIO()
    try:
        with Image.open(path) as opened:
            image = (ImageOps.exif_transpose(opened) or opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        message = tr("{path} cannot be read as a picture. Give LOGO a PNG or JPEG file.")
        raise UserError(message.format(path=path)) from error
    image.thumbnail((LARGEST_LOGO, LARGEST_LOGO))
    image.save(content, "PNG")
    return Logo(content.getvalue(), *image.size)
