"""QR codes on doors, which identify the room that the robot is about to enter."""

from perception.common.arrays import Pixels

_ROOM_PREFIX = "room:"


def format_room_code(room: str) -> str:
    """Return the text of the QR code on the door of `room`."""
    return _ROOM_PREFIX + room


def parse_room_code(text: str) -> str | None:
    """Return the room that a QR code's `text` identifies, or None if it is not a room code."""
    return text.removeprefix(_ROOM_PREFIX) if text.startswith(_ROOM_PREFIX) else None


def read_codes(pixels: Pixels) -> list[str]:
    """Decode the QR codes in an image.

    Parameters
    ----------
    pixels : ndarray of uint8, shape (height, width, 3) or (height, width)
        An RGB or greyscale image.

    Returns
    -------
    list of str
        The text of every code that ZXing decodes.
    """
    import zxingcpp

    codes = zxingcpp.read_barcodes(pixels, formats=zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode))
    return [code.text for code in codes]
