"""Another program's view of liveau. Start `liveau live` or webcam.py first. This needs only `websockets`."""

import contextlib
import json
import sys

from websockets.sync.client import connect

url = sys.argv[1] if len(sys.argv) > 1 else "ws://127.0.0.1:8420/ws"
with contextlib.suppress(KeyboardInterrupt), connect(url, proxy=None) as subscription:
    for text in subscription:
        message = json.loads(text)
        for face in message["faces"]:
            bar = "#" * round(8 * face["AU12"]) if face["AU12_seen"] >= 0.5 else "(the mouth is hidden)"
            print(f"{message['time']:7.2f} s  face {face['face']}  AU12 {face['AU12']:.1f} {bar}")
