"""The Validate section."""

from ...core.series import checked_frame
from ...mrml.nodes import PREFIX, add_node, linked
from ...mrml.sequences import browser_of, items_of
from ...mrml.transforms import reference_of
from ...options import ValidateOptions
from .section import Section


class CheckingActions(Section):
    def segment_lungs(self) -> None:
        motion, frame = self._settings["motion"], self._settings["frame"]
        volumes = linked(motion, "volumes")
        with self._logic.as_one_job():
            found = [self._logic.segment_lungs(volumes, index) for index in (reference_of(motion), frame)]
        self._settings["reference_lungs"], self._settings["frame_lungs"] = found
        found[0].GetDisplayNode().SetVisibility(False)
        image, editor = self._show(volumes), self._context.ui["editor"]
        browser_of(volumes).SetSelectedItemNumber(frame)
        if self._settings.node.GetNodeReference("editor") is None:
            self._settings.node.SetNodeReferenceID(
                "editor", add_node(self._scene, "vtkMRMLSegmentEditorNode", "Lung editor").GetID()
            )
        editor.setMRMLScene(self._scene)
        editor.setMRMLSegmentEditorNode(self._settings.node.GetNodeReference("editor"))
        editor.setSegmentationNode(found[1])
        editor.setSourceVolumeNode(image)
        self._context.ui["editor_section"].collapsed = False
        self._context.say(
            f"Correct the lungs of frame {frame} and of the reference, frame {reference_of(motion)}. Then compare."
        )

    def compare_lungs(self) -> None:
        transforms = items_of(self._settings["motion"], "vtkMRMLTransformNode", "transforms")
        transform = transforms[checked_frame(self._lungs_frame(), len(transforms), "frame")]
        with self._logic.as_one_job() as results:
            self._logic.compare_segments(self._settings["reference_lungs"], self._settings["frame_lungs"], transform)
        dice, (mean, _, p95) = results[0].dice, results[0].distance
        self._context.say(f"Dice {dice:.3f}. Distance {mean:.2f} mm, 95% within {p95:.2f} mm.")

    def validate(self) -> None:
        motion = self._settings["motion"]
        lungs = {
            reference_of(motion): self._settings["reference_lungs"],
            self._lungs_frame(): self._settings["frame_lungs"],
        }
        masks = {
            frame: node
            for frame, node in lungs.items()
            if node is not None and node.GetNodeReference(PREFIX + "volumes") in (None, linked(motion, "volumes"))
        }
        options = self._options(ValidateOptions) | self._trace()
        with self._logic.as_one_job() as results:
            table = self._logic.validate(motion, masks=masks, report=self._report_folder(), **options)
        (_, before), *_, (name, after) = ((name, row["field_error_mm"]) for name, row in results[0].means().items())
        self._context.say(f"{name} leaves {after:.2f} of {before:.2f} mm. See the table '{table.GetName()}'.")

    def _lungs_frame(self) -> int:
        """The frame that the chosen lungs were found in, whatever the spin box has been set to since."""
        lungs = self._settings["frame_lungs"]
        return int((lungs and lungs.GetAttribute(PREFIX + "Frame")) or self._settings["frame"])
