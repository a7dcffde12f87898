"""Network streams, from mediamtx and from an HTTP server."""

import http.server
import shutil
import ssl
import subprocess
import threading
import traceback
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import islice

import cv2
import pytest

from liveau import InputError
from liveau.sources.live import find_sources, open_feed
from tests.live.conftest import program
from tests.live.counterparts import Lines, eventually, free_port, running

pytestmark = pytest.mark.usefixtures("loopback_only")

RTSP, RTMP = "rtsp://ann:s3cret@127.0.0.1:8554/cam", "rtmp://127.0.0.1:1935/cam?user=ann&pass=s3cret"
CONFIGURATION = """
rtspAddress: 127.0.0.1:8554
rtspTransports: [tcp]
rtmpAddress: 127.0.0.1:1935
hls: false
webrtc: false
srt: false
authInternalUsers: [{user: ann, pass: s3cret, permissions: [{action: publish}, {action: read}]}]
paths: {cam: }
"""


def feed_of(url):
    return closing(open_feed(find_sources(url)))


@pytest.fixture(scope="module")
def mediamtx(tmp_path_factory, loopback_only):
    folder = tmp_path_factory.mktemp("mediamtx")
    (folder / "mediamtx.yml").write_text(CONFIGURATION)
    with running(program("mediamtx"), port=1935, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        yield Lines(server.stdout)


@pytest.fixture
def broadcast(mediamtx, clip):
    @contextmanager
    def on_air():
        mediamtx.clear()
        copy = ["-re", "-stream_loop", -1, "-i", clip, "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp"]
        with running(program("ffmpeg"), *copy, RTSP):
            mediamtx.saying("is publishing")
            yield

    return on_air


@pytest.mark.parametrize("url", [RTSP, RTMP], ids=["rtsp", "rtmp"])
def test_a_stream_that_drops_is_reconnected(broadcast, url, demo_frames):
    with ExitStack() as stack:
        with broadcast():
            feed = stack.enter_context(feed_of(url))
            frames = feed.frames()
            before, _ = next(frames)
        assert "s3cret" not in feed.name + eventually(lambda: feed.trouble)
        with broadcast():
            eventually(lambda: not feed.trouble)
            *_, (after, _) = islice(frames, 3)
    assert after.number > before.number
    assert after.time > before.time
    assert after.image.mean((0, 1)) == pytest.approx(demo_frames[0].mean((0, 1)), abs=4)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("rtsp://ann:hunter2@127.0.0.1:8554/cam", "401 Unauthorized"),
        ("rtsp://ann:x@hunter2@127.0.0.1:8555/cam", "Connection refused"),
        ("ftp://ann:hunter2@127.0.0.1/cam", "starts with one of rtsp"),
    ],
)
def test_a_failure_names_its_cause_and_no_password(mediamtx, url, cause):
    with pytest.raises(InputError, match=cause) as caught:
        feed_of(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@contextmanager
def http_server(handler, tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", free_port()), handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http{'s' if tls else ''}://localhost:{server.server_port}"
        server.shutdown()


def test_an_ip_cameras_mjpeg(demo_frames):
    jpeg = cv2.imencode(".jpg", demo_frames[0])[1].tobytes()

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
            self.end_headers()
            self.wfile.write(
                b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg) * 20
            )

    with http_server(Camera) as url, feed_of(f"{url}/video") as feed:
        frame = next(frame for frame, _ in feed.frames() if frame.number >= 20)  # from a second connection
    assert cv2.absdiff(frame.image, demo_frames[0]).mean() < 3


@pytest.mark.parametrize("name", ["clip.mp4", "clip.m3u8"])
def test_a_video_on_a_web_server_plays_at_its_own_pace_and_ends(clip, tmp_path, name):
    subprocess.run(
        [program("ffmpeg"), "-i", clip, "-t", "1", "-c", "copy", "-movflags", "faststart", tmp_path / name], check=True
    )
    files = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http_server(files) as url, feed_of(f"{url}/{name}") as feed:
        frames = [frame for frame, _ in feed.frames()]
    assert frames[-1].number == 29
    assert [frame.time for frame in frames] == pytest.approx([frame.number / 30 for frame in frames], abs=1e-3)


def test_a_certificate_must_be_trusted(clip, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    shutil.copy(clip, tmp_path)
    with http_server(partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path), tls) as url:
        with pytest.raises(InputError, match="certificate"):
            feed_of(f"{url}/clip.mp4")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with feed_of(f"{url}/clip.mp4") as feed:
            assert next(feed.frames())[0].image.shape == (240, 320, 3)
