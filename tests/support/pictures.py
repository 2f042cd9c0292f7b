import base64
import json
import re

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
PNG = base64.b64decode(PIXEL)


def has_picture(request):
    """Whether a request holds a picture as a picture. A program may have made a JPEG of it."""
    return bool(re.search(r'data:image/\w+;base64,|"media_type": "image/', json.dumps(request.body)))
