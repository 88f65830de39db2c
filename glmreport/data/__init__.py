"""Files and frames to clean columns."""

from glmreport.data.event import choose_event, resolve_event
from glmreport.data.frame import Frame, as_frame, to_column
from glmreport.data.reading import read

__all__ = ["Frame", "as_frame", "choose_event", "read", "resolve_event", "to_column"]
