"""Reading what runners write."""

import pytest

from pytest_autogpt.runners import results as results_module
from pytest_autogpt.runners.junit import JUnit
from pytest_autogpt.runners.results import Results


def test_junit_cases_of_one_name_stay_apart():
    case = '<testcase classname="test" name="works">{}</testcase>'
    suites = {"div": case.format("<skipped/>"), "mul": case.format("") + case.format('<failure message="no"/>')}
    report = "".join(f'<testsuite name="{name}">{cases}</testsuite>' for name, cases in suites.items())
    results = JUnit().read(f'<?xml version="1.0"?><testsuites>{report}</testsuites>')
    assert (results.passed, results.failed) == ({"test::mul > works"}, {"test::mul > works #2": "no"})


@pytest.mark.parametrize("status", ['status="notrun"', 'status="disabled"', 'result="suppressed"', 'status="fail"'])
def test_a_junit_case_that_was_not_run_has_not_passed(status):
    results = JUnit().read(f'<testsuite><testcase name="a" {status}/><testcase name="b" status="run"/></testsuite>')
    assert results.passed == {"::b"}


def test_junit_with_control_characters_is_read_and_a_cut_report_is_an_error():
    report = '<testsuite><testcase name="a"><failure>\x1b[31mred&#27;&#x0;</failure></testcase></testsuite>'
    assert JUnit().read(report).failed == {"::a": "[31mred"}
    with pytest.raises(ValueError, match="mismatched tag"):
        JUnit().read(report[:-12])


def test_a_failure_is_found_by_its_function_its_file_or_its_folder():
    results = Results(failed={"a.py::t[1]": "wrong"}, broken={"pkg": "boom"}, skipped={"b.py": "later"})
    tests = ("a.py::t[*]", "a.py::t[1] (2 subtests skipped)", "pkg/c.py::t", "b.py::t")
    assert [results.why_not(each).rpartition(" ")[2] for each in tests] == ["wrong", "wrong", "boom", "later"]


def test_explaining_thousands_of_failures_looks_at_each_once(monkeypatch):
    looks = []
    monkeypatch.setattr(results_module, "any_case", lambda test: looks.append(test) or test)
    found = results_module.Results(failed={f"t.py::test[{n}]": "wrong" for n in range(5000)})
    assert {found.why_not(name) for name in found.failed} == {"wrong"}
    assert len(looks) <= 5000
