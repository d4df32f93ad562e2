from axe_playwright_python.sync_playwright import Axe


def serious_findings(page, rules=()):
    """By all of axe's rules, unless some are named."""
    options = {"resultTypes": ["violations"]} | ({"runOnly": list(rules)} if rules else {})
    return [
        (violation["id"], [node["html"][:150] for node in violation["nodes"][:3]])
        for violation in Axe().run(page, options=options).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]
