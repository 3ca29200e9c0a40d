"""The floor plan and the potentials of one trial in one figure, for the explorer and the animation."""

from perception.report.figures import Panel, PanelFigure
from sim.report.floor_plan import draw_floor_plan
from sim.report.potentials import draw_potentials
from sim.report.trial_view import Sprite, TrialView

_PANEL_SIZE = (440, 340)


def create_trial_figure(
    view: TrialView, *, header_height: float = 0, footer_height: float = 0
) -> tuple[PanelFigure, list[list[Sprite]]]:
    """Return the figure and the sprites of each of its Axes."""
    sprites: list[list[Sprite]] = []
    panels = [
        Panel("Floor plan", lambda ax: sprites.append(draw_floor_plan(view, ax))),
        Panel("Sensors and membrane potentials", lambda ax: sprites.append(draw_potentials(view, ax))),
    ]
    figure = PanelFigure(
        panels, panel_size=_PANEL_SIZE, header_height=header_height, footer_height=footer_height
    )
    return figure, sprites
