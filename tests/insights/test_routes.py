import json

from tests.rig.scripted import fenced, in_turn


def test_the_routes_list_an_insight_and_hide_it(cluster):
    node = cluster.add("laptop", small=in_turn(fenced("def add(a, b):\n    return a + b\n"))).start()
    for number in range(5):
        node.solve(f"Write add(a, b), number {number}", "assert add(1, 2) == 3")

    def listed():
        return json.load(node.request("/v1/insights", headers=node.bearer))["insights"]

    (insight,) = listed()
    decide = f"/v1/insights/{insight['id']}"
    assert [node.request(decide, {"accept": accept}, node.bearer).status for accept in (True, False)] == [400, 200]
    assert (insight["kind"], listed()) == ("worked_well", [])
