"""Line icons on a grid of 16, as SVG path data."""

_RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5"

ICONS = {
    "alert": "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01",
    "api": "M5 4.5 1.5 8 5 11.5M11 4.5 14.5 8 11 11.5M9.25 3l-2.5 10",
    "bell": "M4 11V7a4 4 0 0 1 8 0v4l1.25 1.25H2.75zM6.5 14.25h3",
    "check": "M3 8.5 6.5 12 13 4.5",
    "clock": f"{_RING}M8 4.5V8l2.25 1.5",
    "clusters": "M2 2h5v5H2zM9 2h5v5H9zM2 9h5v5H2zM9 9h5v5H9z",
    "copy": "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
    "cross": "M4 4l8 8M12 4l-8 8",
    "down": "M8 3v10M4 9l4 4 4-4",
    "download": "M8 2v8M5 7l3 3 3-3M2.5 13.5h11",
    "edit": "M2.5 13.5l.75-3L11 2.75 13.25 5 5.5 12.75z",
    "groups": "M1.5 13h3V8h4V3.5h3V7h3",
    "history": "M5.5 4h8.5M5.5 8h8.5M5.5 12h8.5M2.25 4v.01M2.25 8v.01M2.25 12v.01",
    "info": f"{_RING}M8 7.5V11M8 5v.01",
    "key": "M5 7.5a3 3 0 1 0 0 6a3 3 0 0 0 0-6M7.25 8.25 13 2.5M11 4.5l2 2",
    "menu": "M2 4h12M2 8h12M2 12h12",
    "nodes": "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75v.01M4.5 11.25v.01",
    "overview": "M1.5 8h3L6.5 3l3 10 2-5h3",
    "paste": "M5.5 3H3v11h10V3h-2.5M5.5 1.75h5v2.5h-5zM5.5 8h5M5.5 11h3",
    "report": "M3.5 1.75h6l3 3v9.5h-9zM6 11.5v-2M8 11.5V7M10 11.5v-3",
    "search": "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5 14 14",
    "theme": f"{_RING}M8 1.75v12.5M8 5l3-2.25M8 8.5l5.25-3.75M8 12l6.25-4.25",
    "unknown": f"{_RING}M6.25 6.25A1.75 1.75 0 1 1 8 8v1M8 11.25v.01",
    "up": "M8 13V3M4 7l4-4 4 4",
    "what-if": "M2 8h4l3-4h5M6 8l3 4h5M12 2l2 2-2 2M12 10l2 2-2 2",
    "zones": "M2 14V7h3v7zM6.5 14V2h3v12zM11 14V9h3v5z",
}
