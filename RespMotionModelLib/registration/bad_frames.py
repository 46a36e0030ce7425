"""Finding the frames that do not show the same patient in the same place.

A frame that matches the reference poorly is only a suspect. A deep breath, or a frame full of contrast agent, matches
some other frame that matches the reference, so each suspect is registered to the accepted frame that is most like it.
Where most frames stay suspects and match each other, it is the reference that is wrong.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import scipy

from ..core.grid import Array, Grid
from ..core.kernels.filters import shrink
from ..core.progress import Progress, report
from ..errors import RespMotionError
from .engine import Registration
from .region import around_body
from .rigid_shift import rigid_shift
from .scores import Match, Scorer, Shrunk
from .settings import Settings

_THUMBNAIL_SPACING = 12.0  # mm
_NO_MATCH, _POOR_MATCH = 0.55, 0.8  # scores; a poor match passes only if a part of the patient has stayed in place
_IN_PLACE = (2.0, 4.5)  # mm that it has moved, over which the least score rises from the one to the other
_SHIFTED, _SHIFTED_IN_CROP = 15.0, 27.0  # mm; a view from within the body may hold nothing that stays still
_CROP = 0.95  # of the view, that the body fills
_GOOD_MATCH = 0.96
_LOOKS_MIRRORED = 0.03  # rise in the thumbnails' correlation, at which even a good match is tried mirrored
_BETTER_MIRRORED = 0.025  # rise in the score
_OTHER_DETAIL, _SAME_DETAIL = 0.1, 0.03  # shares of unrelated detail
_FARTHER = 1.5  # times the motion over which detail was seen to repeat
_USUAL, _FREE_WALL = Settings(), Settings(anchor=(0, 0), drag_cost=0)


def refuse_bad_frames(
    scorer: Scorer, frames: Sequence[Shrunk], matches: Sequence[Match], at_rest: int | None, progress: Progress | None
) -> None:
    """Raise if a frame does not belong. The frame `at_rest` is the reference; one from elsewhere is never blamed."""
    reference = len(frames) if at_rest is None else at_rest
    everything = [*frames, scorer.reference] if at_rest is None else frames
    if noise := [index for index, frame in enumerate(frames) if frame.is_noise]:
        raise RespMotionError(f"{_named(noise, 'shows', 'show')} only noise. Expected anatomy. {_advice(noise)}")
    others = {index: match for index, match in enumerate(matches) if index != reference}
    inquiry = _Inquiry(everything, scorer.grid, others, progress)
    accepted = inquiry.joined(
        {reference} | {i for i, match in others.items() if not inquiry.doubts(reference, i, match)}
    )
    if cleared := {index for index in set(others) - accepted if inquiry.fault(reference, index) is None}:
        accepted = inquiry.joined(accepted | cleared)
    if bad := sorted(set(others) - accepted):
        rivals = set[int]()
        if at_rest is not None and len(bad) >= len(accepted):
            rivals = inquiry.joined({inquiry.most_typical(bad)}, among=bad)
        if len(rivals) > len(accepted):
            bad = sorted(set(range(len(frames))) - rivals)
            raise RespMotionError(_refusal(bad, "the other frames", inquiry.fault(min(rivals), bad[0])))
        fault = inquiry.fault(reference, bad[0])
        if len(rivals) < len(accepted):
            raise RespMotionError(_refusal(bad, "the model" if at_rest is None else "the other frames", fault))
        rest = _named(sorted(accepted)).lower()
        raise RespMotionError(f"{_refusal(bad, rest, fault)} Look at both first: the fault may lie in {rest} instead.")
    report(progress, 1, "Checking the frames")


class _Inquiry:
    """Compares any two frames, over the whole body and with the default settings."""

    def __init__(
        self, frames: Sequence[Shrunk], grid: Grid, matches: dict[int, Match], progress: Progress | None
    ) -> None:
        self._frames, self._grid, self._progress = frames, grid, progress
        shape = grid.coarsened(_THUMBNAIL_SPACING).shape
        self._thumbnails = np.array([_unit(shrink(frame.voxels, shape)) for frame in frames])
        free = [axis for axis in range(3) if 2 - axis != grid.plane_axis]
        self._mirrors = [axes for count in (1, 2, 3) for axes in combinations(free, count)]
        self._faults: dict[tuple[int, int], str | None] = {}
        self._detail_reach = self._reach_of_detail(matches)

    def doubts(self, first: int, second: int, match: Match) -> bool:
        """Whether a match is a reason to look closer."""
        return bool(
            self._misfit(match, _SHIFTED)
            or self._likely_mirror(first, second, match)
            or _wall_may_be_held(match)
            or self._likely_shift(first, second, match)
        )

    def joined(self, group: set[int], among: Sequence[int] | None = None) -> set[int]:
        """The group with each frame that matches its most similar member, until no more do."""
        waiting = [index for index in among or range(len(self._frames)) if index not in group]
        members, rows = sorted(group), self._thumbnails.reshape(len(self._frames), -1)
        likeness = rows[waiting] @ rows[members].T
        partners, nearest = np.array(members)[likeness.argmax(axis=1)], likeness.max(axis=1)
        untried, outside = np.ones(len(waiting), bool), np.ones(len(waiting), bool)
        while untried.any():
            place = int(np.argmax(np.where(untried, nearest, -np.inf)))
            untried[place] = False
            if self.fault(int(partners[place]), waiting[place]) is None:
                outside[place] = False
                members.append(waiting[place])
                likeness = rows[waiting] @ rows[waiting[place]]
                closer = outside & (likeness > nearest)
                partners[closer], nearest[closer], untried[closer] = waiting[place], likeness[closer], True
        return set(members)

    def most_typical(self, indices: list[int]) -> int:
        rows = self._thumbnails[indices].reshape(len(indices), -1)
        return indices[int(np.argmax(rows @ np.median(rows, axis=0)))]

    def fault(self, first: int, second: int) -> str | None:
        """What is wrong with the second frame, if the first is right."""
        if (first, second) not in self._faults:
            report(self._progress, 0, "Checking the frames")
            frame, body = self._frames[second], around_body(self._frames[first].voxels, self._grid)
            match, cropped = self._match(first, frame), body[0].mean() > _CROP
            if _wall_may_be_held(match):
                free = self._match(first, frame, settings=_FREE_WALL)
                match = match if match.score >= max(free.score, _POOR_MATCH) else free
            if not cropped and (steps := self._likely_shift(first, second, match)):
                match = max(match, self._match(first, frame, steps), key=lambda each: each.score)
            fault = self._misfit(match, _SHIFTED_IN_CROP if cropped else _SHIFTED)
            if axes := self._likely_mirror(first, second, match):
                mirrored = self._match(first, frame._replace(voxels=np.flip(frame.voxels, axes)))
                if mirrored.score > max(match.score + _BETTER_MIRRORED, _NO_MATCH):
                    fault = "matches better when mirrored or turned over"
            self._faults[first, second] = fault
        return self._faults[first, second]

    def _match(
        self, first: int, frame: Shrunk, steps: tuple[int, ...] = (0, 0, 0), settings: Settings = _USUAL
    ) -> Match:
        """Register the frame, starting from a shift of `steps` voxels along [k, j, i]."""
        reference = self._frames[first]
        registration = Registration(reference.voxels, self._grid, settings=settings)
        field = registration.fit(scipy.ndimage.shift(frame.voxels, np.negative(steps), order=0, mode="nearest"))
        field += self._in_mm(steps)
        return Scorer(reference, self._grid, registration.region).match(frame, field, registration.nodes)

    def _in_mm(self, steps: tuple[int, ...]) -> Array:
        return self._grid.axes @ np.multiply(steps[::-1], self._grid.spacing)

    def _misfit(self, match: Match, farthest: float) -> str | None:
        if match.score < np.interp(match.least_motion, _IN_PLACE, (_NO_MATCH, _POOR_MATCH)):
            return f"scores {max(match.score, 0):.2f} after registration, where {_POOR_MATCH} or more is usual"
        if (shift := max(match.shift, match.least_motion)) > farthest:
            return f"is shifted as a whole, by {shift:.0f} mm or more"
        if match.least_motion > _IN_PLACE[0] and (match.wall_shift or 0) > _SHIFTED:
            return f"is shifted as a whole: the body wall has moved by {match.wall_shift:.0f} mm or more"
        if match.unrelated > _OTHER_DETAIL and match.most_motion < _FARTHER * self._detail_reach:
            return "has other fine detail"
        return None

    def _likely_mirror(self, first: int, second: int, match: Match) -> tuple[int, ...]:
        """The axes, if any, along which the second frame looks reversed."""
        fixed, moving = self._thumbnails[first], self._thumbnails[second]
        rises = [np.vdot(fixed, np.flip(moving, axes) - moving) for axes in self._mirrors]
        least = _LOOKS_MIRRORED if match.score > _GOOD_MATCH else 0
        return self._mirrors[int(np.argmax(rises))] if max(rises) > least else ()

    def _likely_shift(self, first: int, second: int, match: Match) -> tuple[int, ...]:
        """The voxels, if they are many, by which the second frame looks shifted. From rest, a rib may take the next."""
        if not _wall_is_in_doubt(match):
            return ()
        steps = rigid_shift(self._frames[first].voxels, self._frames[second].voxels, self._grid)
        return steps if np.linalg.norm(self._in_mm(steps)) > _SHIFTED else ()

    def _reach_of_detail(self, matches: dict[int, Match]) -> float:
        """The mm of motion over which frames are seen to share their fine detail, or 0 if they do not.

        It may be coarse noise, and a deeper breath may carry it between thick slices.
        """
        if self._grid.plane_axis is not None or len(matches) < 2:
            return 0
        order = sorted(matches, key=lambda index: matches[index].unrelated)
        witnesses = [matches[index] for index in order]
        if (usual := witnesses[(len(order) - 1) // 2]).unrelated > _OTHER_DETAIL:  # unless the reference is to blame
            witnesses = [usual := self._match(order[-2], self._frames[order[-1]])]
        if usual.unrelated >= _SAME_DETAIL:
            return 0
        return max(_IN_PLACE[0], *(each.most_motion for each in witnesses if each.unrelated < _SAME_DETAIL))


def _wall_is_in_doubt(match: Match) -> bool:
    """Whether skin shows, and nothing is known to have stayed. In a poor match, a still wall proves nothing."""
    return match.wall_shift is not None and (match.least_motion > _IN_PLACE[0] or match.score < _POOR_MATCH)


def _wall_may_be_held(match: Match) -> bool:
    """Registration expects the wall to stay. Unless the match is good, that may hide a shift."""
    return _wall_is_in_doubt(match) and match.score < _GOOD_MATCH


def _unit(voxels: Array) -> Array:
    centred = voxels - voxels.mean()
    return centred / (np.linalg.norm(centred) + np.float32(1e-30))


def _named(frames: list[int], singular: str = "", plural: str = "") -> str:
    """Such as "Frames 2, 5 and 7 show"."""
    if len(frames) == 1:
        return f"Frame {frames[0]} {singular}".strip()
    return f"Frames {', '.join(map(str, frames[:-1]))} and {frames[-1]} {plural}".strip()


def _refusal(frames: list[int], others: str, fault: str | None) -> str:
    detail = "" if fault is None else f": {'it' if len(frames) == 1 else f'frame {frames[0]}'} {fault}"
    found = f"{_named(frames, 'does', 'do')} not show the same patient in the same place as {others}{detail}."
    return f"{found} {_advice(frames)}"


def _advice(frames: list[int]) -> str:
    return (
        f"Leave {'it' if len(frames) == 1 else 'them'} out with --leave-out {' '.join(map(str, frames))}, "
        f"leave_out={frames} of read_series, series.without({frames}), or Leave out in the panel."
    )
