"""What a run must do: which inputs the study already holds, which it must measure, and under which names."""

import os
import unicodedata
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from pathlib import Path
from uuid import uuid4

from liveau.batch.baselines import ANYONE, Baseline, Baselines, baselines_of
from liveau.batch.job import Job, Options, Request, cells_of, participants_of
from liveau.batch.record import Record
from liveau.batch.store import Entry, Store, digest_of, fingerprint
from liveau.engine.model import Model
from liveau.errors import InputError, OutputError
from liveau.files import appearance_digest, state_of
from liveau.outputs.summary import Outcome
from liveau.sources.discovery import Found
from liveau.sources.footage import Footage, survey
from liveau.sources.markers import read_markers
from liveau.sources.people import Participant
from liveau.sources.tables import one_spelling

_RESERVED_NAMES = ("summary", "epochs")
_RESERVED_ENDINGS = (".events", ".summary", ".epochs", ".new")  # such a name could meet another input's side files
_LONGEST_STEM = 200  # bytes, which leaves room for suffixes where a name may have 255


@dataclass(eq=False)
class Item:
    """One recording that can be read now. `new` is its entry as it will be if it is measured, and `old` as it is."""

    footage: Footage
    new: Entry
    old: Entry | None = None
    named: bool = True  # by this command
    participants: tuple[Participant, ...] = ()


@dataclass
class Plan:
    """Which recordings a run will measure, keep and drop. Making one changes nothing on disk."""

    named: list[Item] = field(default_factory=list)
    failures: list[Outcome] = field(default_factory=list)  # of named inputs that cannot be measured
    held: list[Entry] = field(default_factory=list)  # what the study holds and keeps, as it is known by now
    dropped: list[Entry] = field(default_factory=list)
    pending: dict[Job, Item] = field(default_factory=dict)
    baselines: dict[Job, Baselines] = field(default_factory=dict)
    moved: int = 0


def absolute(path: Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - a link keeps its own name


def _state(footage: Footage) -> str:
    return digest_of([state_of(footage.path / name) for name in footage.pictures or ("",)], footage.pictures)


def _is_at_its_path(entry: Entry) -> bool:
    with suppress(InputError):
        return entry.state == _state(entry.footage) or fingerprint(entry.footage)[0] == entry.content
    return False


class Planner:
    """Compares a command with the store, and makes the Plan.

    `needs` tells whether a recording must be read again for an output, though its rows are up to date.
    """

    def __init__(
        self, request: Request, found: Found, store: Store, model: Model, job: Job, needs: Callable[[Entry], bool]
    ) -> None:
        self._request, self._found, self._store, self._model = request, found, store, model
        self._template, self._needs = job, needs
        self._entries = [replace(entry) for entry in store.in_order()]
        self.plan = Plan()

    def make(self, output: Path, was_deleted: Callable[[Entry], bool], *, remote: bool) -> Plan:
        request, plan = self._request, self.plan
        plan.dropped = [entry for entry in self._entries if was_deleted(entry)]
        forgotten = {entry.key for entry in plan.dropped}
        self._entries = [entry for entry in self._entries if entry.key not in forgotten]
        self._recognise()
        claimed = {item.old.key for item in plan.named if item.old}
        others = [entry for entry in self._entries if entry.key not in claimed]
        people = self._label(others)
        self._check_paths(others)
        self._check_nothing_is_cut(output)
        claimed = {item.old.key for item in plan.named if item.old}
        others = [entry for entry in others if entry.key not in claimed]
        if request.prune and (plan.failures or self._found.faults):
            self._found.warnings.append("nothing was pruned, since an input cannot be read")
        elif request.prune:
            plan.dropped, others = plan.dropped + others, []
        plan.held = [*(item.old for item in plan.named if item.old), *others]
        self._put_in_order(others)

        items = [*plan.named, *self._relatives(others, people)]
        jobs = {self._job(item, remote=remote): item for item in items}
        plan.baselines = baselines_of(jobs)
        readable = {item.old.key for item in items if item.old}
        self._settle_baselines(jobs, [entry for entry in others if entry.key not in readable])
        plan.pending = {job: item for job, item in jobs.items() if self._is_stale(job, item)}
        return plan

    def _recognise(self) -> None:
        """Pair each input with the entry that has its content, wherever that was before."""
        at_path, items = {(entry.path, entry.state): entry for entry in self._entries}, self.plan.named
        for footage in self._found.footage:
            new = Entry(uuid4().hex[:16], str(footage.path), absolute(footage.path), state=_state(footage))
            try:
                known = at_path.get((new.path, new.state))
                new.content, new.extent = (known.content, known.extent) if known else fingerprint(footage)
                items.append(Item(footage, replace(new, pictures=list(footage.pictures))))
            except InputError as error:
                self.plan.failures.append(Outcome(new.source, str(error)))
        free = self._pair(self._entries, lambda entry: (entry.content, entry.path))
        # A copy under the same name is the same recording. Under another name, only if the first one is gone.
        free = self._pair(free, lambda entry: (entry.content, Path(entry.path).name))
        wanted = {item.new.content for item in items if not item.old}
        self._pair([e for e in free if e.content in wanted and not _is_at_its_path(e)], lambda entry: entry.content)
        self.plan.moved = sum(item.old.path != item.new.path for item in items if item.old)

    def _pair(self, entries: Sequence[Entry], key: Callable[[Entry], Hashable]) -> list[Entry]:
        """Give each input without an entry one that has the same key. Returns the entries that are left."""
        waiting: dict[Hashable, deque[Entry]] = {}
        for entry in entries:
            waiting.setdefault(key(entry), deque()).append(entry)
        for item in self.plan.named:
            if item.old is None and (fitting := waiting.get(key(item.new))):
                item.old = fitting.popleft()
        return [entry for left in waiting.values() for entry in left]

    def _label(self, others: Sequence[Entry]) -> dict[Path, tuple[Participant, ...]]:
        """Apply the tables of people and markers, also to the recordings that this command does not name."""
        request, found, plan = self._request, self._found, self.plan
        here = {item.new.path for item in plan.named}
        away = {Path(entry.path): entry for entry in others if entry.path not in here}
        people = participants_of(request, found, list(away))
        kept = {footage.path for footage in found.footage}
        plan.named = [item for item in plan.named if item.footage.path in kept]
        rates = {item.footage.path: item for item in plan.named}
        rate_of = cache(lambda path: away[path].rate if path in away else survey(rates[path].footage).rate)
        paths = [*rates, *away]
        markers = read_markers(request.markers, paths, rate_of, found.warnings.append) if request.markers else None
        first_with: dict[str, str] = {}
        for item in plan.named:
            path, new = item.footage.path, item.new
            item.participants = people.get(path, ())
            new.cells = cells_of(item.participants or [Participant()] * bool(request.people), self._model.units)
            new.markers = markers.get(path, []) if markers else item.old.markers if item.old else []
            new.notes = [f"not listed in {request.people}"] * bool(request.people and path not in people)
            if (first := first_with.setdefault(new.content, new.source)) != new.source:
                new.notes.append(f"it is a copy of {first}, so the tables hold those rows twice")
        for path, entry in away.items():
            cells = cells_of(people.get(path, ()), self._model.units)
            if cells and cells.keys() >= set(entry.roles.values()):
                entry.cells = cells
            entry.markers = markers.get(path, entry.markers) if markers else entry.markers
        return people

    def _check_paths(self, others: Sequence[Entry]) -> None:
        """Check the inputs that have an earlier recording's path and another content.

        A new content under a known name may be another recording or a damaged one, so it must not replace rows.
        """
        request, plan, kept = self._request, self.plan, []
        known = {entry.source: entry for entry in others if not (entry.content and os.path.lexists(entry.path))}
        known |= {entry.path: entry for entry in others}
        sources = {entry.source for entry in others}
        for item in plan.named:
            new = item.new
            if not item.old and (before := known.get(new.path) or known.get(new.source)):
                # What 0.1.0 measured has no fingerprint. Its rows are compared with the new ones instead.
                grown = not before.content or fingerprint(item.footage, before.extent)[0] == before.content
                if not (grown or request.overwrite or request.prune):
                    plan.failures.append(Outcome(new.source, another_recording(new.source)))
                    continue
                item.old = before
            elif new.source in sources:  # the same words, typed in another folder
                new.source = new.path
            if old := item.old:
                old.cells = new.cells if new.cells.keys() == old.cells.keys() else old.cells
                old.markers, old.notes, new.base = new.markers, new.notes, old.base
                if old.content == new.content:
                    old.source, old.path, old.state, old.pictures = new.source, new.path, new.state, new.pictures
            kept.append(item)
        plan.named = kept

    def _check_nothing_is_cut(self, output: Path) -> None:
        options = self._request.options
        for item in self.plan.named:
            if (old := item.old) is None or self._request.overwrite:
                continue
            if lost := _would_lose(old, options):
                raise OutputError(
                    f"{output} holds {lost}, which would be lost: name another output, or pass --overwrite"
                )
            if option := _left_out(item, old, self._request):
                advice = f"pass {option} again, name another output, or pass --overwrite"
                raise OutputError(
                    f"{output} holds {old.source} as measured with {option}, which would be lost: {advice}"
                )

    def _put_in_order(self, others: Sequence[Entry]) -> None:
        """Sort the study's recordings.

        Named recordings come in the command's order. Each of the others stays behind the one that it followed.
        """
        rank = {item.old.key: place for place, item in enumerate(self.plan.named) if item.old}
        unnamed, leader = {entry.key for entry in others}, -1
        followers: dict[int, list[Entry]] = {}
        for entry in self._entries:
            leader = rank.get(entry.key, leader)
            followers.setdefault(leader, []).extend([entry] * (entry.key in unnamed))
        places = count()
        for place, item in enumerate([None, *self.plan.named], -1):
            if item:
                item.new.place = (item.old or item.new).place = next(places)
            for entry in followers.get(place, ()):
                entry.place = next(places)

    def _relatives(self, others: Sequence[Entry], people: dict[Path, tuple[Participant, ...]]) -> Iterator[Item]:
        """Recordings that the command does not name, but whose baselines it may change, if they can be read again."""
        by_person: dict[str, list[Entry]] = {}
        for entry in others:
            for row in people.get(Path(entry.path), ()):
                by_person.setdefault(row.person, []).append(entry)
        by_person.pop("", None)
        persons = [row.person for item in self.plan.named for row in item.participants]
        seen, options = set[str](), self._request.options
        for person in persons:  # which grows meanwhile
            for entry in by_person.pop(person, ()):
                same_part = all(entry.settings.get(name) == getattr(options, name) for name in ("start", "end"))
                if entry.key not in seen and same_part and not _would_lose(entry, options) and _is_at_its_path(entry):
                    rows = people[Path(entry.path)]
                    new = replace(entry, key=uuid4().hex[:16], cells=cells_of(rows, self._model.units))
                    persons += [row.person for row in rows]
                    yield Item(entry.footage, new, entry, False, rows)
                seen.add(entry.key)

    def _job(self, item: Item, *, remote: bool) -> Job:
        """A recording's Job, with paths that remote workers find from any current folder."""
        job, footage, rows, options = self._template, item.footage, item.participants, self._template.options
        neutral = job.neutral if item.named else None
        if not item.named and item.old:
            own = item.old.settings
            options = replace(options, mirrored=own.get("mirrored", False), fps=own["fps"])
        if remote:
            footage, neutral = footage._replace(path=footage.path.absolute()), neutral and neutral.absolute()
            resting = [row.neutral and row.neutral._replace(path=row.neutral.path.absolute()) for row in rows]
            rows = tuple(row._replace(neutral=at_rest) for row, at_rest in zip(rows, resting, strict=True))
        work = self._store.work / item.new.key
        return Job(item.new.source, footage, job.model, options, rows, neutral, work)

    def _settle_baselines(self, jobs: dict[Job, Item], gone: Sequence[Entry]) -> None:
        """Give each baseline its key, and its neutral face if the store has that.

        Where a recording of the person cannot be read again, the baseline stays the one that its rows have.
        """
        described, members = self._template.described(), dict[Baseline, list[tuple[str, str]]]()
        reader = digest_of(described["model_sha256"], described["landmarker"], appearance_digest())[:8]
        for job, own in self.plan.baselines.items():
            for face, baseline in own.items():
                members.setdefault(baseline, []).append((jobs[job].new.content, face))
        fixed = {
            (kind, whose): key
            for entry in self._entries
            for kind, whose, key in entry.baselines.values()
            if key.startswith(reader) and kind == "stretch"
        }
        for entry in gone:
            for face, (kind, whose, key) in entry.baselines.items():
                if key.startswith(reader) and face in entry.roles.values():
                    fixed[kind, whose] = key
        for baseline, contents in members.items():
            at_rest, earlier = baseline.at_rest, fixed.get((baseline.kind, _whose(baseline)))
            if at_rest is None:
                baseline.key = earlier or reader + digest_of(sorted(contents), described["start"], described["end"])
            else:
                try:
                    baseline.key = reader + digest_of(fingerprint(Footage(at_rest.path)), *at_rest[1:])
                except InputError:  # if it was never read, measuring reports it
                    baseline.key = earlier or ""
            baseline.neutral = self._store.baseline(baseline.key, self._model.transform.unknown_neutral())

    def _is_stale(self, job: Job, item: Item) -> bool:
        """Whether a recording must be measured again.

        A damaged recording is tried again, as its cause may have passed.
        """
        old, new, options = item.old, item.new, job.options
        new.baselines = {face: [own.kind, _whose(own), own.key] for face, own in self.plan.baselines[job].items()}
        new.settings, new.holds = job.described(), ["landmarks"] * options.landmarks + ["openface"] * options.openface
        if old is None or not state_of(self._store.rows(old).path)[0]:
            return True
        if not item.named:
            return any(old.baselines.get(face, ())[2:] != own[2:] for face, own in new.baselines.items())
        if _measured_as(old) != _measured_as(new) or old.outcome.fault or self._needs(old):
            return True
        old.cells, old.baselines = new.cells, new.baselines
        return bool(new.holds) and not {*new.holds, "landmarks"} & set(old.holds)


def _whose(baseline: Baseline) -> str:
    at_rest = baseline.at_rest
    return one_spelling(baseline.person) + (f" in {at_rest.path.name} {at_rest[1:]}" if at_rest else "")


def _measured_as(entry: Entry) -> tuple[object, ...]:
    return entry.content, entry.settings, {face: key for face, (_, _, key) in entry.baselines.items()}


def _would_lose(old: Entry, options: Options) -> str:
    """The rows that measuring a recording with these options would not give again, in words."""
    first, last = old.span
    if not old.footage.is_photo and ((options.start or 0) > first or (options.end or last + 1) <= last):
        return f"{old.source} from {first:g} to {last:.1f} s, more than --start and --end take in"
    return f"{old.outcome.most_faces} faces at once in {old.source}" * (options.max_faces < old.outcome.most_faces)


def _left_out(item: Item, old: Entry, request: Request) -> str:
    """The option that gave a recording its people or its baseline, if the request has nothing in its place."""
    if old.roles and not request.people:
        return "--people"
    was_given = ANYONE in old.baselines or (old.given_neutral and not old.roles)  # the second, by 0.1.0
    return "--neutral" * (was_given and not (request.neutral or any(row.neutral for row in item.participants)))


def another_recording(source: str) -> str:
    advice = "give it another name to add it, or pass --overwrite to replace them"
    return f"{source} is not the recording that was measured under that name, whose rows are kept: {advice}"


def name_outputs(plan: Plan, inputs: Sequence[Path], home: Path, folder: str) -> None:
    """Give each new recording a base name in `home / folder`: its path from the deepest folder that holds all inputs.

    A recording keeps its name for good, and no two share one.
    """
    recordings = {Path(item.new.path).parts for item in plan.named}  # a folder of frames is named like a file
    tops = [Path(absolute(path)).parts for path in inputs]
    tops = [parts if parts not in recordings and os.path.isdir(Path(*parts)) else parts[:-1] for parts in tops]  # noqa: PTH112
    depth = len(os.path.commonprefix(tops))  # noqa: RUF071 - these are sequences of whole names
    taken = {_folded(name) for name in (*(entry.base for entry in plan.held), *_RESERVED_NAMES)}
    freed = {entry.base for entry in plan.dropped}

    def free_base(entry: Entry, depth: int) -> str:
        *folders, name = Path(entry.path).parts[depth:]
        parent = Path(folder, *(part.strip(":\\/") for part in folders))  # a drive or a root becomes a plain name
        for base in (
            (parent / own).as_posix() for own in _candidates(name, name if entry.pictures else Path(name).stem)
        ):
            if _folded(base) not in taken and (base in freed or not Record(home / base).tables):
                break
        taken.add(_folded(base))
        return base

    for item in plan.named:
        item.new.base = (item.old or item.new).base = item.new.base or free_base(item.new, depth)
    for entry in plan.held:  # 0.1.0 gave none to a recording that had no files of its own
        entry.base = entry.base or free_base(entry, -2)


def _candidates(name: str, stem: str) -> Iterator[str]:
    name, stem = (os.fsencode(text)[:_LONGEST_STEM].decode(errors="ignore") or "input" for text in (name, stem))
    yield from (text for text in (stem, name) if not text.lower().endswith(_RESERVED_ENDINGS))
    yield from (f"{stem}-{number}" for number in count(2))


def _folded(base: str) -> str:
    """A name in the form in which it is compared, since macOS and Windows ignore case."""
    return unicodedata.normalize("NFC", base).casefold()
