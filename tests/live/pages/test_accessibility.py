"""Every page, once light on a desktop and once dark on a phone."""

from decisions.services.import_frames import import_frames
from tests import factories as make
from tests.dashboard.sample_history import pages_of, paths, record_history
from tests.factories import at
from tests.live.pages.axe import serious_findings
from tests.sources.recorded import frames_of

# The markup is the same in both, so the second needs only the rules about colour and layout.
LOOKS = (("light", 1440, ()), ("dark", 375, ("color-contrast", "link-in-text-block", "scrollable-region-focusable")))


def test_every_page_passes_axe_and_fits_the_screen(site, cluster, clock, page):
    clock.now = at(140)
    record_history(cluster, size=2, name="-with-a-long-generated-name-0123456789abcdef")
    make.cluster("silent")
    make.cluster("recorded", kind="demo", title="A recording", watched=False)
    assert faults_in([*paths(cluster), "/paste/", "/clusters/silent/"], site, page) == []


def test_karpenters_pages_do_too(site, page):
    cluster = import_frames("shop", frames_of("karpenter-limit-reached")).cluster
    same = ("decisions/", "findings/", "scale-downs/", "zones/", "what-if/")
    assert faults_in([path for path in pages_of(cluster) if not path.endswith(same)], site, page) == []


def faults_in(addresses, site, page):
    faults = []
    for path in addresses:
        site(path)
        for theme, width, rules in LOOKS:
            page.emulate_media(color_scheme=theme)
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth", timeout=10_000)
            faults += [(path, theme, finding) for finding in serious_findings(page, rules)]
    return faults
