"""An API's answer may be one page of several. Whether the others are there is known only once every file is read."""

from collections.abc import Iterator, Sequence

from otel_eval.model.values import Json, fingerprint
from otel_eval.sources.batch import Damage, Page, Paging, made_up_id

_HOLDERS = ("meta", "pagination", "hits")
_NEXT = frozenset("next_cursor nextCursor next_page_token nextPageToken NextToken nextToken has_more hasMore".split())
_BESIDE_A_TOTAL = frozenset({"limit", "offset", "max_score"})
_SIGNS = _NEXT | {*_HOLDERS, "total", "total_pages", "totalPages"}


def paging_of(answer: Json) -> Paging | None:
    """What an object that wraps a list says of the other pages."""
    if not isinstance(answer, dict) or _SIGNS.isdisjoint(answer):
        return None
    holders = [answer, *(answer[key] for key in _HOLDERS if isinstance(answer.get(key), dict))]
    lists = [value for holder in holders for value in holder.values() if isinstance(value, list)]
    if not lists:
        return None
    fields = {key: value for holder in holders for key, value in holder.items()}
    items, total = max(lists, key=len), fields.get("total")
    total = total.get("value") if isinstance(total, dict) else total  # as Elasticsearch gives it
    if type(pages := fields.get("totalPages", fields.get("total_pages"))) is int:
        return Paging("pages", pages, str(fields.get("page")), int(bool(items)))
    if type(total) is int and total > 0 and not _BESIDE_A_TOTAL.isdisjoint(fields):
        return Paging("records", total, made_up_id(fingerprint(items), 16), len(items))
    if marks := [fields[key] for key in _NEXT if key in fields] or _cursor_in(answer.get("meta")):
        return Paging("cursor", 1, "", int(not any(marks)))
    return None


def _cursor_in(meta: Json) -> list[Json]:
    """Langfuse leaves it out of the last page."""
    return [meta.get("cursor")] if isinstance(meta, dict) and ("cursor" in meta or not meta) else []


def missing_pages(pages: Sequence[Page]) -> Iterator[Damage]:
    """One for each answer that is not whole. Any of its traces may go on in a page that is missing."""
    answers: dict[tuple[str, str, int], list[Page]] = {}
    for page in pages:
        answers.setdefault((page.format, page.paging.by, page.paging.total), []).append(page)
    for (name, by, total), own in answers.items():
        empty = answers.get(("", by, total), [])  # a last page with nothing on it shows no format
        held = sum(size for _, size in {(page.paging.id, page.paging.size) for page in (*own, *empty)})
        if name and held < total:
            lack = "its last page is missing" if by == "cursor" else f"the input has {held:,} of its {total:,} {by}"
            cause = f"a page of a longer answer, and {lack}; save every page, and give them all"
            trace_ids = tuple({trace_id: None for page in own for trace_id in page.trace_ids})
            yield Damage(own[0].source, own[0].line, cause, trace_ids)
