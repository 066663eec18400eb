import pytest

from ciwatch.diagnose.noise import mask_noise


@pytest.mark.parametrize(
    ("form", "one", "other"),
    [
        ("[{}] no such table", "2026-03-01 10:00:01.123", "2026-03-02 18:30:59.001"),
        ("#{} npm error no", "12 3.141", "9 27.5"),
        ("--- FAIL: TestSum ({})", "0.00s", "1.25s"),
        ("  ✕ adds ({})", "3 ms", "120 ms"),
        ("  Failed Shop.Adds [{}]", "3 ms", "1 s"),
        ("Found 2 errors in {}", "3.1s", "900ms"),
        ("worker 'gw{}' crashed", "0", "11"),
        ("thread 'main' ({}) panicked at src/a.rs", "312", "4001"),
        ("a.sh: line 1: {} Killed  make", "211", "4312"),
        ("connect ECONNREFUSED 127.0.0.1:{}", "40211", "51877"),
        ("<Cart object at 0x{}> is stale", "7f3a12bc", "10de4f00"),
        ("undefined method for #<Cart:0x{}>", "000055d0c1", "00007f31aa"),
        ("<MagicMock name='a' id='{}'> was not called", "139812", "140007"),
        ("expected Cart@{} to be empty", "1b6d3586", "4554617c"),
        ("no file /tmp/{}/a.json", "tmpa1b2c3", "TestLoad123"),
        ("no file /tmp/pytest-of-runner/pytest-{}/a.json", "0", "7"),
        ("src/a.ts({}): error TS2322: no", "3,1", "90,12"),
        ("src/a.py:{}: error: no", "3", "90"),
        ('File "a.py", line {}, in f', "3", "90"),
        ("Found 1 error in 1 file (checked {} source files)", "120", "121"),
    ],
)
def test_noise_is_masked_by_its_context(form, one, other):
    assert mask_noise(form.format(one)) == mask_noise(form.format(other))


@pytest.mark.parametrize(
    ("form", "one", "other"),
    [
        ("assert {} == 1700000000", "1700000001", "1799999999"),
        ("took {}, over the limit", "48.7 s", "2.1 s"),
        ("the request was too slow ({})", "48.7s", "2.1s"),
        ("FAILED a.py::test_a - AssertionError: took {}", "48.7s", "2.1s"),
        ("expected {} to be in the past", "2026-03-01 10:00:01", "2027-03-01 10:00:01"),
        ("assert {} == noon", "10:00:01", "11:00:01"),
        ("Got: {}", "2026-03-01 10:00:01", "2027-03-01 10:00:01"),
        ("wrong peer {}", "10.0.0.5", "10.0.0.9"),
        ("connect ECONNREFUSED 127.0.0.1:{}", "5432", "6379"),
        ("cannot reach db.example.com:{}", "5432", "6379"),
        ("cannot reach db.example.co:{}", "5432", "6379"),
        ("no file /tmp/{}/a.json", "cache", "secrets"),
        ("expected port {}", "50051", "60000"),
        ("only {} passed", "99", "1"),
        ("segfault at 0x{}", "00000010", "deadbeef"),
        ("no file /tmp/run/{}", "a.json", "b.json"),
        (
            "user {} was not found",
            "3be1c09a-77d2-4e5a-b7c8-d9e0f1a2b3c4",
            "00000000-0000-0000-0000-000000000000",
        ),
        ("expected '{}'", "Name", "name"),
        ("a.f({}) raised", "1,2", "3,4"),
        ("E   assert {} | mask", "1", "2"),
    ],
)
def test_any_other_value_is_kept(form, one, other):
    assert mask_noise(form.format(one)) != mask_noise(form.format(other))
