"""Jobs of several steps."""

import pytest

pytestmark = pytest.mark.fork_server

COUNT = """
import glob, os, sys

def split_words(line):
    return line.split()

def key_by_count(word, count: int):
    yield count, word

count = Step(mapper=split_words, combiner="sum", reducer="sum")
"""
TEXT = "b a c\nc a\n" + "z " * 10


@pytest.fixture
def write_job(tmp_path):
    return lambda source: (tmp_path / "job.py").write_text(COUNT + source)


def test_steps_give_the_same_output_in_a_run_and_in_a_pipe(bash, write_job):
    write_job('steps = [count, Step(mapper=key_by_count, reducer="collapse", key="1nr,2r")]')
    pipe = """mr-map -f job.py --step 1 | mr-shuffle | mr-reduce -f job.py --step 1 |
        mr-map -f job.py --step 2 | mr-shuffle -k 1nr,2r | mr-reduce -f job.py --step 2"""
    assert bash("mr-run -f job.py --split-size 4", TEXT).ok() == bash(pipe, TEXT).ok() == b"10\tz\n2\tc,a\n1\tb\n"


def test_step_may_read_stdin_again_beside_an_earlier_result(bash, write_job):
    write_job("steps = [count, Step(mapper=key_by_count), Step(inputs=[count, context.inputs])]")
    assert bash("mr-run -f job.py", "b a\na\n").ok() == b"a\t2\na\nb\t1\nb a\n"


def test_generator_sees_counters_and_records_and_passes_params(bash, write_job):
    write_job("""
def halve_count(word, count: int):
    context.count("large", count // 2 > context.params["least"])
    yield word, count // 2

def steps():
    least = min(n for _, n in (yield count).records(value=int))
    while (yield Step(mapper=halve_count, params={"least": least})).counters["large"]:
        pass
""")
    assert bash("mr-run -f job.py --split-size 4", TEXT).ok() == b"a\t0\nb\t0\nc\t0\nz\t1\n"


def test_earlier_output_is_removed_when_unreferenced(bash, write_job):
    write_job("""
def count_stored_files():
    files = glob.glob(os.environ["TMPDIR"] + "/**", recursive=True)
    return sum(b"z\\t10\\n" in open(file, "rb").read() for file in files if os.path.isfile(file))

def steps():
    kept = yield count
    for _ in range(4):
        yield Step(reducer="sum")
        print(count_stored_files())
    del kept
    print(count_stored_files())
""")
    assert bash("mr-run -f job.py >/dev/null; ls -A $TMPDIR", TEXT) == (b"", "2\n2\n2\n2\n1\n", 0)


@pytest.mark.parametrize("last", ["count", "Step(mapper=split_words)"])
def test_generators_last_step_makes_the_parts_that_a_lists_does(bash, write_job, last):
    outputs = []
    for source in (f"steps = [{last}]", f"def steps(): yield {last}"):
        write_job(source)
        outputs.append(bash("mr-run -f job.py -p 3 --output-dir o && grep . o/*", TEXT).ok())
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("steps", ["steps = [first, last]", "def steps(): yield first; return (yield last)"])
@pytest.mark.parametrize(
    ("mapper", "command"), [("emit_city", "mr-map --csv -f job.py --step 1"), ("None", "mr-map --csv -k city")]
)
def test_first_step_takes_its_mapper_from_the_command_line(bash, write_job, steps, mapper, command):
    write_job(f"""
def emit_city(row: dict):
    yield row["city"], context.params["each"]

def add_label(city, count):
    yield count, city, context.params.get("each", "unset")

first, last = Step(mapper={mapper}, reducer="sum", params={{"each": 1}}), Step(mapper=add_label)
{steps}
""")
    table = 'note,city\n"a,\nb",Oslo\nc,Lima\nd,Oslo\n'
    assert bash(f"mr-run -f job.py -m '{command}' --split-size 4", table).ok() == b"1\tLima\tunset\n2\tOslo\tunset\n"


def test_stage_from_another_job_keeps_its_params(bash, write_job, tmp_path):
    write_job("reducer = 'sum'")
    (tmp_path / "other.py").write_text("steps = [Step(lambda line: (line, context.params['n']), params={'n': 7})]")
    assert bash("mr-run -f job.py -m 'mr-map -f other.py'", "a\n").ok() == b"a\t7\n"


def test_only_the_jobs_inputs_have_a_header(bash, write_job):
    write_job("steps = [count, Step(mapper=key_by_count)]")
    assert bash("mr-run -H -f job.py", "title\na a\n").ok() == b"2\ta\n"


@pytest.mark.parametrize(
    ("source", "command", "status", "message"),
    [
        ("steps = [count, count]", "mr-map -f job.py", 2, "name one with --step"),
        ("mapper = split_words\ndef reduce(key, values): ...", "mr-run -f job.py", 2, "name it reducer"),
        ("def steps(): yield count", "mr-map -f job.py --step 2", 2, "only mr-run"),
        ("steps = [count, count]", "mr-run -f job.py -m 'mr-map --csv -k 1'", 2, "would replace the mapper"),
        ("steps = [Step(), Step(inputs=context.inputs)]", "mr-run -f job.py -m cat", 2, "step 2 reads the job's input"),
        ("steps = [Step(), count]", "mr-run -f job.py -r cat", 2, "takes no -c, -r"),
        ("def steps(): a = yield count; yield count; return a", "mr-run -f job.py -o out", 2, "not what steps()"),
        ("mapper = split_words", "mr-run -m 'mr-map -f job.py -D n=1' -r 'mr-reduce -D n=2'", 2, "-D n has two values"),
        ("steps = [count, Step(inputs=[count, context.inputs])]", "mr-run -H -f job.py", 2, "step of their own"),
        ("def steps(): yield count; 1 / 0", "mr-run -f job.py -o out", 1, "job.py: ZeroDivisionError"),
        ("steps = [count, Step(mapper=lambda line: 1 / 0)]", "mr-run -f job.py -o out", 1, "ZeroDivisionError"),
        ("steps = [Step(combiner='sum', reducer='count')]", "mr-run -f job.py", 2, "would change"),
    ],
)
def test_job_that_cannot_finish_writes_nothing(bash, write_job, tmp_path, source, command, status, message):
    write_job(source)
    result = bash(command, TEXT)
    assert (result.status, (tmp_path / "out").exists()) == (status, False)
    assert message in result.err
