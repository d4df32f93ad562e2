from axe_playwright_python.sync_playwright import Axe


def serious_findings(page):
    return [
        (violation["id"], [node["html"][:150] for node in violation["nodes"][:3]])
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]
