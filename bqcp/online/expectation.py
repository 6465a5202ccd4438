"""What a monitor should expect of the outcomes that a calibration serves."""

from bqcp.calibration.calibration import Calibration
from bqcp.online.bursts import USUAL_BURST, block_length
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import CoverageLaw


def expected_law(
    calibration: Calibration, alpha: float, confidence: float | None, adapts: bool
) -> CoverageLaw | AverageLaw:
    """The law of coverage over all rows. Only one fixed threshold has an exact one."""
    fixed = calibration.weighting.entries == "all" and not adapts
    if fixed and calibration.evidence.quantity.name == "coverage":
        return calibration.posterior().law_under(alpha, confidence)
    size = calibration.weigher.effective_size / calibration.design_effect(alpha)
    share = alpha / calibration.evidence.bound
    return CoverageLaw(size * (1 - share), size * share, "approximate")


def expected_burst(calibration: Calibration, alpha: float) -> int:
    """Enough for the calibration rows' design effect, and for one of their units or times."""
    needed = round(block_length(calibration.design_effect(alpha)))
    if needed <= USUAL_BURST or calibration.units is None:
        return USUAL_BURST
    return int(max(needed, len(calibration) // calibration.units.count))
