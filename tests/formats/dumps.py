"""A whole world, Redis and Slack, as JSON."""

import json
import re
import time
from pathlib import Path

FOLDER = Path(__file__).parent
_READ = {
    "string": lambda redis, key: redis.get(key),
    "hash": lambda redis, key: redis.hgetall(key),
    "list": lambda redis, key: redis.lrange(key, 0, -1),
    "set": lambda redis, key: sorted(redis.smembers(key)),
    "zset": lambda redis, key: dict(redis.zrange(key, 0, -1, withscores=True)),
    "stream": lambda redis, key: redis.xrange(key),
}


def save(world, redis, path):
    prefix = world.store.prefix
    keys = {
        key.removeprefix(prefix): [kind := redis.type(key), _READ[kind](redis, key)]
        for key in sorted(redis.keys(f"{prefix}*"))
        if (redis.ttl(key) == -1 and key != f"{prefix}clock") or key.startswith(f"{prefix}quiet:")
    }
    messages = [
        {
            name: getattr(message, name)
            for name in ("channel", "ts", "thread_ts", "user", "text", "blocks")
        }
        for message in world.slack.all_messages()
    ]
    rows = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in keys.items())
    posts = ",\n".join(map(json.dumps, messages))
    now = world.store.clock().timestamp()
    path.write_text(f'{{"now": {now},\n"redis": {{\n{rows}\n}},\n"slack": [\n{posts}\n]}}\n')


async def restore(world, redis, path):
    """Also turns the clock back to when it was saved, and has this Redis pass for that one."""
    text, box = path.read_text(), world.slack
    dump = json.loads(re.sub(r'(?<=\\"run\\":\\")[0-9a-f]{40}', redis.info()["run_id"], text))
    redis.set(f"{world.store.prefix}clock", int(dump["now"] - time.time()) + 2)
    for name, (kind, value) in dump["redis"].items():
        key = world.store.prefix + name
        if kind == "string":
            redis.set(key, value)
        elif kind == "hash":
            redis.hset(key, mapping=value)
        elif kind == "list":
            redis.rpush(key, *value)
        elif kind == "set":
            redis.sadd(key, *value)
        elif name.startswith("due:"):  # Leases go by the real time, and these have run out.
            redis.zadd(key, dict.fromkeys(value, 0))
        elif kind == "zset":
            redis.zadd(key, value)
        else:
            for id, fields in value:
                redis.xadd(key, fields, id)
    await world.store.load()
    for saved in dump["slack"]:
        author, channel = box.users_by_id[saved["user"]], box.channels_by_id[saved["channel"]]
        message = box.draft(channel, author, saved["text"], saved["thread_ts"])
        message.ts, message.blocks = saved["ts"], saved["blocks"]
        box.store(message)
