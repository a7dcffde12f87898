/* Stands in for the kernel's side of V4L2 cameras, through LD_PRELOAD, so that FFmpeg's real driver code runs.
 *
 * /dev/videoN exists while the file $FAKE_CAMERAS/videoN does. It holds one line: STATE FOURCC WIDTH HEIGHT FPS NAME.
 * STATE is working, busy, denied, silent or metadata. Deleting the file unplugs the camera.
 * Pictures loop from $FAKE_CAMERAS/frames.FOURCC, each after its length as a 32-bit number.
 * What a program asks for is appended to $FAKE_CAMERAS/requests.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
enum { BUFFERS = 4, DESCRIPTORS = 1024, LONGEST_PATH = 512 };
static const int64_t SECOND = 1000000000;

struct camera {
    char file[LONGEST_PATH], state[16], fourcc[5], name[32];
    unsigned width, height, top_rate, rate, slot, queued;
    int64_t due;
    char *memory;
    FILE *frames;
};
static struct camera *cameras[DESCRIPTORS];

static int fail(int code) { errno = code; return -1; }
static int is(const struct camera *camera, const char *state) { return !strcmp(camera->state, state); }
static struct camera *camera_of(int fd) { return fd >= 0 && fd < DESCRIPTORS ? cameras[fd] : NULL; }

static const char *in_folder(char *buffer, const char *name, const char *more) {
    snprintf(buffer, LONGEST_PATH, "%s/%s%s", getenv("FAKE_CAMERAS"), name, more);
    return buffer;
}

static const char *redirected(const char *path, char *buffer) {
    return strncmp(path, "/dev/video", 10) ? path : in_folder(buffer, path + strlen("/dev/"), "");
}

static void note(const char *what, unsigned first, unsigned second) {
    char path[LONGEST_PATH];
    FILE *log = fopen(in_folder(path, "requests", ""), "a");
    fprintf(log, "%s %u %u\n", what, first, second);
    fclose(log);
}

static int open_camera(const char *file) {
    struct camera c = {0};
    char path[LONGEST_PATH];
    FILE *about = fopen(file, "r");
    if (!about) return -1;
    int read = fscanf(about, "%15s %4s %u %u %u %31[^\n]", c.state, c.fourcc, &c.width, &c.height, &c.top_rate, c.name);
    fclose(about);
    if (read != 6) return fail(ENODEV);
    if (is(&c, "denied")) return fail(EACCES);
    strcpy(c.file, file);
    c.rate = c.top_rate;
    c.slot = (2 * c.width * c.height + 0xffff) & ~0xffff;
    c.frames = fopen(in_folder(path, "frames.", c.fourcc), "rb");
    int fd = memfd_create("camera", 0); /* so the program's own mmap finds the buffers */
    if (fd < 0 || fd >= DESCRIPTORS || !c.frames || ftruncate(fd, BUFFERS * c.slot)) abort();
    c.memory = mmap(NULL, BUFFERS * c.slot, PROT_WRITE, MAP_SHARED, fd, 0);
    cameras[fd] = memcpy(malloc(sizeof c), &c, sizeof c);
    return fd;
}

/* The sensor runs on its own clock: frames queue up while nobody waits for them, until the buffers are full. */
static int deliver(struct camera *camera, struct v4l2_buffer *buffer) {
    while (is(camera, "silent")) sleep(1);
    if (access(camera->file, F_OK)) return fail(ENODEV);
    if (!camera->queued) return fail(EINVAL);
    uint32_t size;
    while (fread(&size, sizeof size, 1, camera->frames) != 1) rewind(camera->frames);
    buffer->index = __builtin_ctz(camera->queued);
    __atomic_and_fetch(&camera->queued, ~(1u << buffer->index), __ATOMIC_SEQ_CST);
    buffer->bytesused = fread(camera->memory + buffer->index * camera->slot, 1, size, camera->frames);
    struct timespec at;
    clock_gettime(CLOCK_MONOTONIC, &at);
    int64_t period = SECOND / camera->rate, oldest = at.tv_sec * SECOND + at.tv_nsec - (BUFFERS - 1) * period;
    int64_t due = camera->due = camera->due + period > oldest ? camera->due + period : oldest;
    at = (struct timespec){due / SECOND, due % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL) == EINTR) {}
    buffer->timestamp = (struct timeval){at.tv_sec, at.tv_nsec / 1000};
    buffer->flags = V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
    return 0;
}

static int answer(struct camera *camera, uint32_t request, void *argument) {
    struct v4l2_capability *about = argument;
    struct v4l2_pix_format *format = &((struct v4l2_format *)argument)->fmt.pix;
    struct v4l2_captureparm *timing = &((struct v4l2_streamparm *)argument)->parm.capture;
    struct v4l2_buffer *buffer = argument;
    switch (request) {
    case VIDIOC_QUERYCAP:
        memset(about, 0, sizeof *about);
        strcpy((char *)about->card, camera->name);
        about->device_caps = V4L2_CAP_STREAMING | (is(camera, "metadata") ? V4L2_CAP_META_CAPTURE : V4L2_CAP_VIDEO_CAPTURE);
        /* As with a real webcam, this field describes the whole device, so its metadata node claims to capture. */
        about->capabilities = about->device_caps | V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_DEVICE_CAPS;
        return 0;
    case VIDIOC_G_INPUT:
        *(int *)argument = 0;
        return is(camera, "metadata") ? fail(ENOTTY) : 0;
    case VIDIOC_S_FMT:
        if (is(camera, "busy")) return fail(EBUSY);
        note("size", format->width, format->height);
        /* fall through */
    case VIDIOC_G_FMT:
        *format = (struct v4l2_pix_format){.width = camera->width, .height = camera->height, .field = V4L2_FIELD_NONE};
        memcpy(&format->pixelformat, camera->fourcc, 4);
        return 0;
    case VIDIOC_S_PARM:
        note("rate", timing->timeperframe.denominator, timing->timeperframe.numerator);
        camera->rate = timing->timeperframe.denominator / timing->timeperframe.numerator;
        if (!camera->rate || camera->rate > camera->top_rate) camera->rate = camera->top_rate;
        /* fall through */
    case VIDIOC_G_PARM:
        timing->capability = V4L2_CAP_TIMEPERFRAME;
        timing->timeperframe = (struct v4l2_fract){1, camera->rate};
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = camera->slot;
        buffer->m.offset = buffer->index * camera->slot;
        return 0;
    case VIDIOC_QBUF:
        __atomic_or_fetch(&camera->queued, 1u << buffer->index, __ATOMIC_SEQ_CST);
        return 0;
    case VIDIOC_DQBUF:
        return deliver(camera, buffer);
    case VIDIOC_ENUMINPUT: case VIDIOC_S_INPUT: case VIDIOC_STREAMON: case VIDIOC_STREAMOFF:
        return 0;
    }
    return fail(ENOTTY);
}

#define LAST_ARGUMENT(type, after) ({ va_list l; va_start(l, after); type v = va_arg(l, type); va_end(l); v; })

int ioctl(int fd, unsigned long request, ...) {
    void *argument = LAST_ARGUMENT(void *, request);
    return camera_of(fd) ? answer(camera_of(fd), request, argument) : NEXT(ioctl)(fd, request, argument);
}

int open64(const char *path, int flags, ...) {
    char buffer[LONGEST_PATH];
    if (redirected(path, buffer) != path) return open_camera(buffer);
    return NEXT(open64)(path, flags, LAST_ARGUMENT(int, flags));
}
int open(const char *path, int flags, ...) __attribute__((alias("open64")));

int close(int fd) {
    struct camera *camera = camera_of(fd);
    if (camera) {
        cameras[fd] = NULL;
        munmap(camera->memory, BUFFERS * camera->slot);
        fclose(camera->frames);
        free(camera);
    }
    return NEXT(close)(fd);
}

int stat64(const char *path, struct stat64 *status) {
    char buffer[LONGEST_PATH];
    const char *real = redirected(path, buffer);
    int result = fstatat64(AT_FDCWD, real, status, 0);
    if (real != path) status->st_mode = S_IFCHR | 0660;
    return result;
}
