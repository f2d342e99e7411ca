"""What --limit, --per, -u and --split-by change in the shuffle of a plan."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from mrtools.errors import UsageError
from mrtools.fields import KeyField, parse_fields
from mrtools.planner.logical import Apply, LogicalPlan, Node, Shuffle
lazy from mrtools.operators.group_limit import GroupLimit, GroupLimitSort
lazy from mrtools.operators.sort import Sort


class ShuffleOptions(NamedTuple):
    """As the user typed them."""

    limit: int | None = None
    per: tuple[str, ...] = ()
    is_unique: bool = False
    split_by: tuple[str, ...] = ()

    @property
    def allows_merge(self) -> bool:
        """Whether -m can do without a shuffle."""
        return not (self.per or self.is_unique or self.split_by)

    def rewrite_bare_plan(self, plan: LogicalPlan) -> LogicalPlan:
        per, split_fields = (parse_fields(",".join(texts)) if texts else () for texts in (self.per, self.split_by))
        return self.rewrite_plan(plan, per, split_fields, [str(field + 1) for field in split_fields])

    def rewrite_plan(
        self, plan: LogicalPlan, per: Sequence[int], split_fields: Sequence[int], split_names: Sequence[str]
    ) -> LogicalPlan:
        """`per` and `split_fields` are the bound fields of the options. The plan's sort has no limit yet."""

        def rewrite_node(node: Node) -> Node:
            if isinstance(node, Apply):
                return node._replace(input=rewrite_node(node.input))
            assert isinstance(node, Shuffle)
            return self._rewrite_shuffle(node, {*per}, dict(zip(split_fields, split_names, strict=True)))

        if self == ShuffleOptions():
            return plan
        layout = plan.root.layout
        if layout.schema:
            schema = tuple(column._replace(is_partition_key=column.name in split_names) for column in layout.schema)
            layout = layout._replace(schema=schema)
        return plan._replace(root=plan.root._replace(input=rewrite_node(plan.root.input), layout=layout))

    def _rewrite_shuffle(self, shuffle: Shuffle, per: set[int], split_names: dict[int, str]) -> Shuffle:
        sort, key = shuffle.operator, shuffle.operator.key
        assert isinstance(sort, Sort)
        positions = [field.position for field in key.fields]
        if per != {*positions[: len(per)]}:
            raise UsageError(
                f"--per {','.join(self.per)} is not the start of -k; put those fields first in -k, as in "
                "-k city,cost:nr --limit 3 --per city"
            )
        group_count = len(per) if self.limit is not None else shuffle.group_field_count
        group = {*positions[:group_count]}
        if key.partition_count > 1 and (per or self.is_unique) and not {*key.partition_by} <= group:
            raise UsageError("--partition-by would split the groups of --per or -u; name only fields of those groups")
        has_groups = self.limit is not None or self.is_unique or shuffle.keeps_groups_whole
        if has_groups and not split_names.keys() <= group:
            raise UsageError(
                f"--split-by {','.join(self.split_by)} would split the groups of the reducer, --limit or -u; "
                "name only fields of their key, or pipe the result into mr-shuffle --split-by"
            )
        if split_names:
            # Each directory's records become adjacent. These fields are constant there, so its order stays the same.
            others = (field for field in key.fields if field.position not in split_names)
            fields = (*map(KeyField, split_names), *others)
            key = key._replace(fields=fields, split_names=tuple(map(os.fsencode, split_names.values())))
            group_count = group_count if has_groups else len(fields)
        has_group_limit = bool(per or self.is_unique)
        assert isinstance(sort, Sort)
        arguments = sort.value_fields, sort.requires_key_fields, sort.outputs_raw_text
        sort = Sort(key, None if has_group_limit else self.limit, *arguments)
        if has_group_limit:
            limits = [GroupLimit(len(key.fields), 1)] * self.is_unique
            limits += [] if self.limit is None else [GroupLimit(len(per), self.limit)]
            sort = GroupLimitSort(sort, tuple(limits))
        return shuffle._replace(operator=sort, group_field_count=group_count)
