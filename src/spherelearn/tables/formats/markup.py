"""The check that an XML file passes before any library sees it."""

from collections.abc import Mapping
from xml.parsers import expat

from spherelearn.tables.sources import Source

_ELSEWHERE = "spherelearn reads only the file that it is given"


def checked_root(source: Source) -> str:
    """The name of the outermost element. Refuses a file whose data would be fetched from afar."""
    roots: list[str] = []

    def start(name: str, attributes: Mapping[str, str]) -> None:
        name = name.rpartition(":")[2]
        if not roots:
            roots.append(name)
        if name == "STREAM" and any(key.endswith("href") for key in attributes):
            raise ValueError(f"The VOTable's rows are in another file, and {_ELSEWHERE}.")

    def declare(*_: object) -> None:
        raise ValueError(f"The XML declares entities, which may name other files; {_ELSEWHERE}.")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EntityDeclHandler = start, declare
    with source.path.open("rb") as file:
        try:
            parser.ParseFile(file)
        except expat.ExpatError as error:
            if roots != ["html"]:
                raise ValueError(f"The file starts as XML but is not valid: {error}.") from None
    return roots[0]
