"""The queue's first stream: live rows that an audit has kept."""

from service.data.record import Row
from service.store.audit import AuditWriter


def next_audit_rows(audit: AuditWriter, labeller: str, count: int) -> list[Row]:
    """Hold up to `count` rows for the labeller: those that were put off, and then new ones."""
    held = audit.holders()
    put_off = [row for row in audit.unlabelled(labeller) if row.number not in held][:count]
    new = audit.undrawn(count - len(put_off))
    if new:
        audit.add_draw([row.number for row in new], -1, labeller)
    audit.hold([row.number for row in put_off + new], labeller)
    return put_off + new
