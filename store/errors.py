"""The base of every error that nodgate raises, and the store's own."""


class NodgateError(Exception):
    """A failure whose message is one line that names the cause and what to do next."""


class StoreUnavailableError(NodgateError):
    """Redis cannot be reached or takes no writes. A write that raised this may have landed."""


class CommandRefusedError(NodgateError):
    """Redis works, but refuses a command, and would refuse it again."""


class NewerFormatError(NodgateError):
    """The data was written by a later nodgate; it is left untouched."""


class ConflictError(NodgateError):
    """Something that the change relied on has moved. Load again and apply the rule again."""


class DuplicateError(NodgateError):
    """The change carries a once-key that an earlier change used."""


class LeaseLostError(NodgateError):
    """Another worker holds the lane now."""
