"""CSV and TSV as people save them: the result of a clean file, or a message that names the cause."""

import shlex
from random import Random

import pytest

from mrtools.errors import JobError
from tests.in_process import run_filter

CSV, TSV = "--csv -k city -v cost", "-k city -v cost"
CLEAN = ["Oslo\t1.10", "Köln\t2"]


@pytest.fixture
def run_map(tmp_path):
    def run_command(options, *texts):
        inputs = [text.encode() if isinstance(text, str) else text for text in texts]
        return [line.decode() for line in run_filter(tmp_path, Random(0), "map", shlex.split(options), *inputs)]

    return run_command


@pytest.mark.parametrize(("options", "separator"), [(CSV, ","), (TSV, "\t"), (f"-d '|' {TSV}", "|")])
@pytest.mark.parametrize(
    "files",
    [
        ["city,cost\nOslo,1.10\nKöln,2"],
        ["\ufeffcity,cost\r\nOslo,1.10\r\nKöln,2\r\n"],
        ["Sales in May\n\nby city,\n,\ncity,cost\nOslo,1.10\nKöln,2\n"],
        ["city,cost\n\nOslo,1.10\n,\n  \n , \n,,,\nKöln,2\n\n"],
        [" CITY , Cost\nOslo,1.10\nKöln,2\n"],
        ["city,cost\nOslo,1.10,,\nKöln,2,\n"],
        ["city,cost\nOslo,1.10\n", "", "city,cost\n", "Cost,id,City\n2,7,Köln\n"],
        ["Sales\ncity,cost\nOslo,1.10\n\ufeffSales\nCity,Cost\r\ncity ,cost,\nKöln,2\n"],
    ],
    ids=["clean", "windows", "titles", "blank rows", "names", "empty surplus", "other order", "cat"],
)
def test_an_untidy_table_reads_as_a_clean_one(run_map, options, separator, files):
    assert run_map(options, *(text.replace(",", separator) for text in files)) == CLEAN


@pytest.mark.parametrize(
    ("options", "text"),
    [
        (CSV, '"city","cost"\n"Oslo","1.10"\n"",""\n"Köln","2"\n'),
        (CSV, "id, city, cost\n1, Oslo, 1.10\n  \n, , \nid, city, cost\n2,Köln, 2\n"),
        (CSV, '"a, b", "city", "cost"\n"x,y", "Oslo" , 1.10\n"", "", ""\n"x\ny", "Köln", "2"\n'),
        (f"{CSV} -d ';'", "cost ; city\n1.10 ; Oslo \n   2 ; Köln; \n"),
        ("--csv --trim -k 2 -v 1", "1.10, Oslo\n2, Köln\n"),
        ("--csv -H -e 'f[1], f[0]'", 'a, b\n1.10, "Oslo"\n2, Köln\n'),
        ("""--csv -e 'row["city"], row["cost"]'""", 'cost, city\n1.10, "Oslo"\n2, Köln\n'),
        (CSV, 'city,cost\nOslo,1.10\n"city","cost"\n"Köln",2\n'),
        (CSV, '"Sales" report\ncity,"a\nnote",cost\nOslo,5" disk,1.10\nKöln,"x\nRome,y,9\n",2\n'),
        (CSV, "city,cost\r\nOslo,1.10\r\nKöln,2\r\n".encode("utf-16")),
        (f"{CSV} --encoding utf-32", "city,cost\nOslo,1.10\nKöln,2".encode("utf-32")),
        (f"{CSV} --encoding cp1252", "city,cost,€\nOslo,1.10,\nKöln,2,\n".encode("cp1252")),
        (f"{CSV} -d ';' --decimal-comma", "city;cost\nOslo;1,10\nKöln;2\n"),
        ("--csv -H -k 1 -v 2", "a,b\nOslo,1.10\na,b\nKöln,2\n"),
        (f"-d ' ' {TSV}", "  CITY COST NOTE\n  Oslo  1.10 a b c\n Köln\t2 d\n"),
    ],
)
def test_other_spellings_of_the_same_table(run_map, options, text):
    assert run_map(options, text) == CLEAN


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        (f"{CSV} -d ,", "city;cost\nOslo;1,10\n", "--csv -d ';'"),
        ("--csv -k 1", "Oslo;1,10\n", "-d ';'"),
        (TSV, "city,cost\nOslo,1\n", "use --csv"),
        (TSV, '"city"\t"cost"\n"Oslo"\t1\n', r"quoted.*--csv -d '\\t'"),
        (CSV, "town,cost\nOslo,1\n", 'in0: no column has the name "city"; the columns are "town", "cost"'),
        ("--csv -k größe", "größe\n1\n".encode("latin-1"), "--encoding"),
        ("--encoding ascii", "a\nb\nKöln\n", "in0:3: this is not ascii"),
        (CSV, "city,cost,cost\nOslo,1,2\n", '"cost" more than once'),
        (CSV, "city,cost\nOslo,1\ncost,city\n2,Köln\n", "in0:3: .*another order"),
        (CSV, "id,city,cost\n1,Oslo,1\nCity,Cost\nKöln,2\n", "in0:3: a second header has other columns"),
        (CSV, "id,city,cost\n1,Oslo,1\nid,zip,city\n2,5,Köln\n", "in0:3: a second header has other columns"),
        (CSV, 'city,cost\nOslo,1\n2024,"CITY",x,cost\n', "in0:3: .* may be a second header"),
        (f"{TSV} --rejects /dev/null", "city\tcost\nOslo\t1\nid\tcity\tcost\n2\tKöln\t\n", "in0:3: a second header"),
        ("--csv -k город", "город,n\nOslo,1\nid,Город\n2,Köln\n", "in0:3: .* may be a second header"),
        ("--csv -H -k 2", "id,city,cost\n1,Oslo,1\ncity,cost,tax\nKöln,2,3\n", "in0:3: a second header"),
        (f"-d ' ' {TSV}", "city cost\nOslo 1\n  id\tcity  cost\n", "in0:3: a second header"),
        (CSV, "city,cost\nOslo,1\ncity, cost\nKöln, 2\n", "in0:3: .*spaced otherwise.*--trim"),
        ("--csv --where 2=Oslo", '1, Oslo\n2, "a,b"\n', "a space follows every ','.*--trim"),
        ("--csv --where city=Oslo", "id,city\n1, Oslo\n2, Köln\n", "a space follows every ','.*--trim"),
        (f"{CSV} --rejects /dev/null", 'cost, city\n1, a\n2, "b\n3, c"\n', "in0:3: a space before a quote"),
        ("--csv -k a", 'a, "b\nc"\n1, 2\n', "in the header: a space before a quote"),
        (CSV, 'city,cost\n"a\nb",1\nRome, IT,2\n', "in0:4: .*more fields than the header's 2"),
        (TSV, "city\tcost\nrow1\tOslo\t1\n", "in0:2: .*more fields than the header's 2"),
        (f"-d , {TSV}", 'city,cost\n"Rome, IT",2\n', "in0:2: .*add --csv"),
        (CSV, "city,cost\nOslo\n", 'in0:2: the line has no field "cost"'),
        (CSV, 'city,cost\nOslo,1\n"Köln,2\nRome,3\n', "in0:3: a quoted field is not closed"),
        (CSV, 'city,cost\n"Oslo,1\n"Köln",2\n', "in0:2: a quoted field is not closed"),
        (CSV, 'city,cost,"note\nOslo,1,a\nKöln,2,b\n', "quote is left open in the header"),
        (CSV, 'city,cost,"note\nOslo,1,"a"\nKöln,2,b\n', "quote is left open in the header"),
        (CSV, "city,cost,note\rOslo,1,a\r\n", "CR line ends"),
        (TSV, "city\tcost\tnote\rOslo\t1\ta\r\n", "CR line ends"),
        ("-d , -k 1 -v 2", "a,b\nc,d\te\n", "in0:2: a field holds a tab"),
        ("--encoding unicode_escape", "a\n\\x\n", "in0:2: this is not unicode-escape"),
        ("--encoding utf-16-be", "a\nb\n".encode("utf-16-be") + b"\xdc\0", "in0:3: this is not utf-16-be"),
        ("", "a\n".encode("utf-32"), "mark of UTF-32"),
        ("--encoding cp1252", "\ufeffKöln\n", "mark of UTF-8"),
        ("", "\ufeffa\n".encode("utf-16-le") + "\ufeffb\n".encode("utf-16-be"), "in0:2: .*byte order changes"),
        *[
            (f"--where {shlex.quote('1>' + limit)}", "7\n", "compared as text")
            for limit in ("1,500", "$5", "5%", '"5"')
        ],
        ("--where '1>'", "7\n", "no VALUE"),
        ("--where 1!==7", "7\n", "write !=,"),
        ("--where '1>5 and 1<9'", "7\n", "one condition"),
        ("--where '1=a || 1=b'", "a\n", "one condition"),
        ("--where '1~(?a)(?u)x'", "7\n", "not a regular expression"),
        ("--where '1>5'", "7\n-\n1,500\n", 'in0:3: "1,500"'),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_what_is_ambiguous_or_broken_is_refused(run_map, options, text, message):
    with pytest.raises(JobError, match=message):
        run_map(options, text)


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ("--csv -k a", 'a\n""\nx\n', ["\t1", "x\t1"]),
        ("--csv -k a -v b", 'a,b\n"t\tn\n","r\rb\\"\n', ["t\\tn\\n\tr\\rb\\"]),
        ("-k 1 -v 2", '\t\n"a\\n\t"\n', ["\t", '"a\\n\t"']),
        ("-k word", "word\tn\nword\t5\n", ["word\t1"]),
        ("--csv -k city", "city,note\nKansas City,note\nx,city hall\n", ["Kansas City\t1", "x\t1"]),
        ("--csv -k id", "id,red,green\n7,red,green\n", ["7\t1"]),
        ("--csv -H -k 2", "word,next\nthe,word\n", ["word\t1"]),
        ("--csv -k b", 'a,b\n1, x \n2,y\n3, "z"\n', [" x \t1", "y\t1", ' "z"\t1']),
        ("--csv -k 2", "1, x\n2, y\n3,z\n", [" x\t1", " y\t1", "z\t1"]),
        ("--csv --no-trim -k b", "a, b\n1, x\n2, y\n", [" x\t1", " y\t1"]),
        ("--csv -k b", 'a, b\n1, " x, ""y"" "\n', [' x, "y" \t1']),
        ("--csv --where city=Oslo", "id, city\n1, Oslo\n2, Rome\n", ["1, Oslo"]),
        ("-k 3,1-2 -v '4[:2],4[-1:]'", "a\tb\tc\täöü\n", ["c\ta\tb\täö\tü"]),
        ("--lower -k 1,2 -v 3", "ÉA\tB\tC\n", ["éa\tb\tC"]),
        ("--where 1=a --where '2 != b'", "a\tb\na\tc\nb\tc\n", ["a\tc"]),
        ("--where '1=salt and pepper'", "salt and pepper\nsalt\n", ["salt and pepper"]),
        ("--where '1==<b>'", "<b>\nb\n", ["<b>"]),
        ("--where 1=1", "1\n1.0\n", ["1"]),
        ("--where '1= <b>'", "<b>\nb\n", ["<b>"]),
        ("--where '1<10'", "9\n10\n1e0\nN/A\n", ["9", "1e0"]),
        ("--where '1>=2026-05'", "2026-04-30\n2026-05-01\n", ["2026-05-01"]),
        ("--csv --where 'b~^x'", 'a,b\n"1",x\n2,yx\n', ['"1",x']),
        ("-d ';' --decimal-comma --where '1>1,5'", "1,25\n1,75\n1.000\n", ["1,75", "1.000"]),
    ],
)
def test_fields_and_conditions(run_map, options, text, expected):
    assert run_map(options, text) == expected


@pytest.mark.parametrize("options", ["-k b", "-H -e 'f[1]'"])
def test_each_input_has_its_own_spacing(run_map, options):
    assert run_map(f"--csv {options}", "a, b\n1, x\n", "a,b\n1, y\n2,z\n") == ["x\t1", " y\t1", "z\t1"]


def test_the_separator_of_each_small_input_is_checked(run_map):
    with pytest.raises(JobError, match=r"in1: .*-d ';'"):
        run_map("--csv -k 1", "a,1\n", "b;2\n")


def test_a_quote_left_open_ends_with_its_input(run_map, tmp_path):
    assert run_map(f"--csv -k 1 --rejects {tmp_path}/bad", 'a\n"b', "c\n", 'd"\n') == ["a\t1", "c\t1", 'd"\t1']
    assert (tmp_path / "bad").read_text() == '"b\n'
