"""What OBS's scenes hold, through groups and nested scenes."""

from collections.abc import Iterator
from dataclasses import dataclass

from liveau_obs.client import Client, Json
from liveau_obs.errors import MissingError


@dataclass(frozen=True)
class Item:
    """One appearance of a source. `parent` is the group or nested scene through which it appears."""

    source: str
    kind: str | None
    container: str
    number: int
    index: int
    enabled: bool
    transform: Json
    parent: "Item | None"

    @property
    def address(self) -> Json:
        """The item as OBS's requests name it."""
        return {"sceneName": self.container, "sceneItemId": self.number}

    @property
    def lineage(self) -> list["Item"]:
        """The items that lead to this one, from the outermost on."""
        return [*(self.parent.lineage if self.parent else []), self]

    @property
    def shown(self) -> bool:
        return all(item.enabled for item in self.lineage)


def scene_names(client: Client) -> list[str]:
    return [scene["sceneName"] for scene in client.request("GetSceneList")["scenes"]]


def current_scene(client: Client) -> str:
    # Unlike GetCurrentProgramScene, this request is safe while OBS has no scene yet.
    name: str | None = client.request("GetSceneList")["currentProgramSceneName"]
    if name is None:
        raise MissingError("OBS is still loading")
    return name


def input_kinds(client: Client) -> dict[str, str]:
    """The kind of every source that is not a scene or a group, by its name."""
    return {found["inputName"]: found["inputKind"] for found in client.request("GetInputList")["inputs"]}


def items_of(client: Client, scene: str) -> list[Item]:
    """A scene's items, from the bottom to the top."""
    return list(_walk(client, "GetSceneItemList", scene, None))


def _walk(client: Client, request: str, container: str, parent: Item | None) -> Iterator[Item]:
    for found in client.request(request, sceneName=container)["sceneItems"]:
        item = Item(
            source=found["sourceName"],
            kind=found["inputKind"],
            container=container,
            number=found["sceneItemId"],
            index=found["sceneItemIndex"],
            enabled=found["sceneItemEnabled"],
            transform=found["sceneItemTransform"],
            parent=parent,
        )
        yield item
        if found["sourceType"] == "OBS_SOURCE_TYPE_SCENE":
            inner = "GetGroupSceneItemList" if found["isGroup"] else "GetSceneItemList"
            yield from _walk(client, inner, item.source, item)
