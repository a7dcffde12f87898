"""A renderer that animates real portraits with FACS rigs, so that every picture has known AU levels."""
