"""Two scripts that go around a group's read, in its transaction, and undo it after a trim.

Inside one script, the read would be three times as slow, since Lua copies each entry twice. So the
first leaves the group's place in the name of a consumer, for the second to find.
"""

from headrace_redis.link import Command

_PRELUDE = """
    local key, group = KEYS[1], ARGV[1]
    local function as_map(flat)
        local map = {}
        for i = 1, #flat, 2 do map[flat[i]] = flat[i + 1] end
        return map
    end
"""
_NOTE_THE_PLACE = """
    local stream = as_map(redis.call('XINFO', 'STREAM', key))
    if stream['entries-added'] - stream.length <= tonumber(ARGV[2])
        or #redis.call('XRANGE', key, '-', ARGV[3], 'COUNT', 1) > 0 then
        return 0
    end
    for _, flat in ipairs(redis.call('XINFO', 'GROUPS', key)) do
        local info = as_map(flat)
        if info.name == group then
            local place = info['last-delivered-id'] .. ' ' .. (info['entries-read'] or -1)
            redis.call('XGROUP', 'CREATECONSUMER', key, group, 'headrace undo ' .. place)
        end
    end
    return 1
"""
_GO_BACK = """
    for _, flat in ipairs(redis.call('XINFO', 'CONSUMERS', key, group)) do
        local name = as_map(flat).name
        local id, count = name:match('^headrace undo (%S+) (%S+)$')
        if id then
            redis.call('XGROUP', 'SETID', key, group, id, 'ENTRIESREAD', count)
            redis.call('XGROUP', 'DELCONSUMER', key, group, name)
        end
    end
"""


def guarded(read: Command, key: str, group: str, removed: int, last_id: str) -> list[Command]:
    """The first reply is 1 if the read is undone.

    That is when the stream has lost more than `removed` entries, and all up to `last_id`.
    """
    return [
        ("EVAL", _PRELUDE + _NOTE_THE_PLACE, 1, key, group, removed, last_id),
        read,
        ("EVAL", _PRELUDE + _GO_BACK, 1, key, group),
    ]
