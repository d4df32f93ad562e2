from decisions.services.record import record
from tests import factories as make
from tests.factories import at


def test_stored_json_decodes_to_what_was_analysed(cluster):
    analysis = make.full_analysis()
    record(cluster, analysis)
    record(cluster, make.analysis(at(15)), make.frame(at(15), [make.pod("encoder-0", "node-1", at(9))]))
    assert cluster.decisions.get().workload == analysis.workloads[0]
    assert cluster.findings.at(at(3)).get().finding == analysis.findings[0]
    assert cluster.scale_ups.get().scale_up == analysis.scale_ups[0]
    assert cluster.scale_downs.get().scale_down == analysis.scale_downs[0]
    assert cluster.groups.get().latest == analysis.groups[0]
    assert not cluster.decisions.current()
    record(cluster, make.full_analysis(at(30)))
    record(cluster, make.full_analysis(at(45), workloads=[make.workload(pods=3, summary="Other words.")]))
    assert cluster.decisions.current().get().waits.count() == 3
