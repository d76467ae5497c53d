"""What the words in a class's name hint at. A hint picks a colour, suggests a role or raises a question: no more."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

# Beginnings of words, without accents. A name may be of several kinds, and an unknown name is of none.
_WORDS = {
    "water": r"water(?!front|side|shed)|lakes?\b|river(?!side|front)|seas?\b|ocean|lagoon|estuar|reservoir"
    r"|\w*wasser|eaux?\b|agua|acqu[ae]|vann\b|wod[ay]",
    "wetland": r"wetland|marsh|swamp|bogs?\b|peat|mangrov|manglar|flooded|salines|intertidal|moors?\b|sumpf|feucht"
    r"|marais|\w*h?umid|humedal|myr\b",
    "snow": r"snow|ice\b|glaci|schnee|gletscher|neige|nieve|neve\b",
    "built": r"urba[ni]|built|building|settlement|developed|artificial|impervious|sealed|paved|residential|industr"
    r"|commercial|city|town|roads?\b|siedlung|bebau|stadt|versiegel|bati|ville|construi|edifica|bebouw|bebygg|zabudow",
    "crops": r"crop|agri[ck]|agro|arable|farm|culti[vw]|cultures?\b|orchard|vineyard|fruit|olive|rice|padd(y|ies)"
    r"|hay\b|fields?\b|plantation|acker|akker|landwirt|landbouw|feld|coltiv|seminativ|lavoura|jordbruk",
    "forest": r"forest|trees?\b|wood|conifer|broad ?lea|needle ?lea|mangrov|savann|canopy|canopee|plantation|orchard"
    r"|parks?\b|green urban|\w*wald|baum|foret|arbres?\b|bosque|arbol|bosc[oh]|florest|bos\b|\w*skog|lasy?\b"
    r"|alber[io]\b|copertura arborea|bomen|boomkro|\w*geholz|arvore|drzew|trær|trader\b|(high|tall) vegetation",
    "shrub": r"shrub|scrub|bush|heath|savann|range|tundra|moors?\b|strauch|\w*busch|heide|arbust|matorral|landes\b",
    "grass": r"pastur|meadow|herb|lawn|parks?\b|green urban|savann|range|tundra|steppe|fields?\b|moss|lichen|gras"
    r"|open space|wiese|weide|grunland|prairie|pelouse|pasto|pastizal|pastagem|prader|prat[io]\b",
    "bare": r"bare|barren|sparse|desert|rock|sand|soil|dunes?\b|beach|tundra"
    r"|fels|\w*boden\b|sols? nus?\b|desnudo|nudo",
}
_URBAN_GREEN = (  # at a name's beginning
    r"urban green(?!house)|green ?space|(stadt|siedlungs)grun|grun\b|\w*grun(flache|anlage)|verde\b"
    r"|(aree|areas?|zonas?) verd|espaces? vert|groen(\b|voorz)|artificial +vegetated"
)
_BUILDING = r"\b(buildings?\b|roof|footprint|gebaude|batiment|edifici)|^(houses?|apartments|garages?)$"
_NEGATED = re.compile(r"\b(non|not|no|without|nicht|kein\w*|sans|sin) \w+")
_ROLE_OF_KIND = {"water": "water", "built": "built", "forest": "trees", "bare": "bare", "snow": "bare"}


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """A name's words, without accents, punctuation or a code in front."""
    letters = "".join(
        each
        for each in unicodedata.normalize("NFKD", name.casefold().replace("_", " "))
        if not unicodedata.combining(each)
    )
    return " ".join(re.findall(r"\w+|[<>]", re.sub(r"^\d+[ .:)=–-]+(?=[^\W\d])", "", letters))) or letters


def _affirmed(name: str) -> str:
    """Its plain words, without what it says the land is not."""
    return _NEGATED.sub("", plain(name))


@lru_cache(maxsize=1024)
def kinds_of(name: str) -> frozenset[str]:
    words = re.sub(r"\b(urban|city) (?=forest|trees?\b|wood)", "", _affirmed(name))
    if re.match(rf"((public|offentlich|stadtisch|stedelijk|openba)\w* )?({_URBAN_GREEN})", words):
        return frozenset({"grass"})
    return frozenset(kind for kind, pattern in _WORDS.items() if re.search(rf"\b(?:{pattern})", words))


def suggested_role(name: str) -> str:
    """For the user to confirm. Empty if the words point to no role, or to several."""
    roles = {_ROLE_OF_KIND.get(kind, "green") for kind in kinds_of(name)}
    return "buildings" if re.search(_BUILDING, _affirmed(name)) else roles.pop() if len(roles) == 1 else ""
