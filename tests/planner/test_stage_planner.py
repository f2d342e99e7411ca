"""From the arguments of mr-run to the operators of each side, and to their shares of memory."""

import pickle

import pytest

from mrtools.config import Resources
from mrtools.planner.explain import describe_stage
from tests.in_process import plan_arguments


def list_types(chain):
    return " ".join(type(bound.operator).__name__ for bound in chain)


@pytest.mark.parametrize(
    ("arguments", "map_side", "reduce_side"),
    [
        ("", "Sort", ""),
        ("-m cat --map-only", "Subprocess", ""),
        ("-r cat", "Sort", "Subprocess"),
        ("-r mr-reduce", "HashAggregate", ""),
        ("-c mr-combine -r mr-reduce", "HashAggregate", ""),
        ("-r 'mr-reduce --top 3'", "HashAggregate", "TopK"),
        ("-k 1n -r mr-reduce", "ValidateSortKey HashAggregate", ""),
        ("-k 1,3 -r 'mr-reduce -a sum:2'", "ValidateSortKey HashAggregate", ""),
        ("-k 1,3 -r 'mr-reduce -a first:2'", "ValidateAggregateInput Sort", "SortedAggregate"),
        ("-r 'mr-reduce -a median'", "ValidateAggregateInput Sort", "SortedAggregate"),
        ("-c mr-combine -r cat", "CombineAggregate Sort", "Subprocess"),
        ("-c cat", "Sort Subprocess Sort", ""),
    ],
)
def test_operators_of_each_side(arguments, map_side, reduce_side):
    stage = pickle.loads(pickle.dumps(plan_arguments(arguments)))
    assert (list_types(stage.map_operators), list_types(stage.reduce_operators)) == (map_side, reduce_side)


def test_holistic_aggregate_shuffles_only_the_fields_in_use():
    assert sorted(plan_arguments("-r 'mr-reduce -a median:5'").exchange.operator.value_fields) == [0, 4]


def test_top_is_applied_again_to_the_output_of_all_tasks():
    assert list_types(plan_arguments("-r 'mr-reduce --top 3'").final_operators) == "TopK"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("-m cat", [True]), ("-m cat --map-only", [False]), ("-m cat -c cat", [True, False, True])],
)
def test_output_is_reread_only_where_another_command_follows(arguments, expected):
    assert [bound.rereads_output for bound in plan_arguments(arguments).branches[0].operators] == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-r mr-reduce", 1),
        ("-r cat", 4),
        ("-r mr-reduce --output-dir o", 4),
        ("-r 'mr-reduce --all' --output-dir o", 1),
        ("-r 'mr-reduce --top 1' --output-dir o", 1),
    ],
)
def test_records_are_partitioned_only_where_partitions_are_visible(arguments, expected):
    assert plan_arguments(f"-p 4 {arguments}").key.partition_count == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-m cat --map-only", (600, 600, 600)),
        ("-r mr-reduce", (600, 600, 600)),
        ("-c mr-combine", (300, 600, 300)),
        ("-r 'mr-reduce -a median --top 1'", (600, 200, 200)),
    ],
)
def test_memory_is_divided_among_buffering_operators(arguments, expected):
    stage, resources = plan_arguments(arguments), Resources(1, 600, "")
    dividers = (stage.allocate_map_resources, stage.allocate_reduce_resources, stage.allocate_process_resources)
    assert tuple(divide(resources).memory for divide in dividers) == expected


def test_rejects_option_applies_to_every_built_in_role():
    stage = plan_arguments("-m cat -k 1n -r 'mr-reduce --rejects own' --rejects shared")
    assert stage.rejects_paths == {"shuffle": "shared", "reducer": "own"}


def test_program_commands_can_be_replaced():
    stage = plan_arguments("-m cat -c mr-combine -r tac").replace_program_commands("/bin/{}".format)
    assert stage.get_program_commands() == {"mapper": "/bin/cat", "reducer": "/bin/tac"}
    assert stage.reduce_operators[0].operator.command == "/bin/tac"


def test_description_names_each_phase():
    assert describe_stage(plan_arguments("-m cat -r 'mr-reduce -a count,sum' -p 2 --output-dir o")) == {
        "map": "cat (a program, once per split)",
        "combine": "count,sum:2, in each map task",
        "shuffle": "sort by 1, in 2 partitions by 1",
        "reduce": "mr-reduce -a count,sum (in the workers)",
    }
