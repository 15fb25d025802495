"""Where a value ends. Any character may be part of a password, so only its setting can tell."""

import re

from msgspec import Struct

from agent_relay.memory.secrets.values import JUDGED, reads_as_words

_LOOK_BACK = 200
_LONGEST_QUOTED = 8000
_LONGEST_ENCLOSED = 2000
_ESCAPED_BREAK = r"\\{1,4}[nr]"
# Where one backslash escapes, `\\n` is a backslash and an n.
_ESCAPED_ONCE = r"(?:(?<!\\)|(?<=[^\\]\\\\)|(?<=\\{4}))\\[nr]"
# How a line starts, as opposed to the rest of a password that holds a backslash and an n.
_NEXT_LINE = r"""(?=[\s\\"'#\[+-]|\Z|[\w.-]{1,64}(?:[\s=:→"]|\\+[nt])|[^\x00-\x7f])"""
# Before the first word of a line: grep's file name, a read tool's line number, the mark of a diff,
# a list or a comment, and a keyword that declares a variable.
_MARGIN = r"(?:[\w./-]++:)?(?:[\s\d→|:>#*+-]|\\t)*+(?:(?:export|set|ENV|ARG) +|\$env:)?"
_LINE_END = rf"[ \t]*(?:[\r\n]|\Z)|[ \t]+(?:#|//|;)\s|{_ESCAPED_BREAK}|\\*[\"']"
# What follows a variable that is set for one command.
_COMMAND = r"^ (?:--?[a-z]|[A-Z_]{2,}=|\.?/\w|[a-z]{2,}(?: |$)|[&|+=?]{1,2} |\\$)"
_OPENING = r"""[bfr]?(\"{3}|'{3}|\\{0,7}["']|`)"""
# What shows that a quote closes a value and is not part of it: in a line of its own, and in code.
_AFTER_LAST_QUOTE = r"(?=[,;:)\]}/>]{0,4}(?:\s|\Z))"
_AFTER_QUOTE = (
    r"(?=[,;.:)\]}]{0,9}(?:[\s`]|\Z|\\+[nr]|[^\x00-\x7f])|/?>(?:[\s<]|\Z|\\+n)|</|:[\\\"]"
    r"|\.[a-z][A-Za-z_]{3,20}\([\"')]"
    r"""|[,;)\]}]{1,9}(?:\\*["'{]|\.?[A-Za-z_]{2,30}[=:(])|\\*["'][,)\]}]*(?:\s|\Z|,"))"""
)
_NEXT_FIELD = {
    "&": r"&(?:amp;)?[A-Za-z_][\w.-]{0,40}=",
    ";": r";(?=[A-Za-z][A-Za-z _]{2,30}=|[\"']?(?:\s|\Z)|\\*[\"'][,)/])",
    ",": r",(?=[A-Za-z_]{3,30}=|\s)",
}


class Setting(Struct):
    """What the start of a line says about a name in it."""

    starts_line: bool
    quote: str
    """That of the string in which the name stands."""
    line_break: str
    """A pattern for how that string writes one."""
    separator: str
    """Between the fields of a query, a connection string or a list of options."""


class Value(Struct):
    start: int
    text: str
    quoted: bool = False
    ends_line: bool = True

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def setting_at(text: str, at: int, *, quoted: bool = False, in_command: bool = False) -> Setting:
    """`quoted` says that the name has quotes of its own, as in JSON."""
    line = text[max(0, at - _LOOK_BACK) : at].rpartition("\n")[2]
    *earlier, last = re.split(r"(\\{1,8})[nr]", line.rstrip("\\\"'") if quoted else line)
    opened = re.search(r"""(?:^|[\s=:(\[,>])[bfr]?(\\{0,7}["'`])[^"'`]*+$""", last)
    is_escaped = earlier or '\\"' in line or len(line) == _LOOK_BACK
    quote = opened[1] if opened else '"' if is_escaped else ""
    if earlier:
        line_break = _ESCAPED_ONCE if len(earlier[-1]) % 2 else _ESCAPED_BREAK
    else:
        line_break = quote and (_ESCAPED_BREAK if len(quote) > 1 else _ESCAPED_ONCE) + _NEXT_LINE
    if in_command:
        return Setting(False, quote, line_break, "")
    field = re.search(r"(?:([?&])|=[^=;,]*+([;,]) ?)(?:\w+ )?$", last)
    starts_line = not quoted and re.fullmatch(_MARGIN, last) is not None
    return Setting(starts_line, quote, line_break, (field[2] or "&") if field else "")


def values_at(text: str, at: int, setting: Setting, closing: str = "") -> list[Value]:
    """The ways to read the value that starts here, the longest first. A long one is cut short."""
    limit = min(len(text), at + JUDGED)
    if closing:
        inner = re.match(rf"(?!{closing}).+?(?={closing})", text[at : at + _LONGEST_ENCLOSED])
        return [Value(at, inner[0], quoted=True)] if inner else []
    word = _value_at(text, at, setting, limit)
    if word.quoted or word.ends_line or not setting.starts_line or setting.quote:
        return [word]
    line = re.split(r"[\r\n]|\s+(?:#|//|;)\s", text[at:limit], maxsplit=1)[0].rstrip()
    rest = line[len(word.text) :]
    is_phrase = re.fullmatch(r"[a-z]+(?: [a-z]+){3,7}", line)
    is_noise = not re.search(_COMMAND, rest) and not reads_as_words(rest, share=0.6)
    return [Value(at, line), word] if is_phrase or is_noise else [word]


def whole_end(text: str, at: int, setting: Setting, value: Value) -> int:
    """The end of a value that may have been cut short."""
    if value.end != at + JUDGED:
        return value.end
    longer = _value_at(text, at, setting, min(len(text), at + _LONGEST_QUOTED))
    return max(value.end, (longer if longer.quoted else _bare(text, at, setting, len(text))).end)


def _value_at(text: str, at: int, setting: Setting, limit: int) -> Value:
    return _quoted(text, at, setting, limit) or _bare(text, at, setting, limit)


def _bare(text: str, at: int, setting: Setting, limit: int) -> Value:
    stops, word = [r"\s"], text[at : at + JUDGED].partition(" ")[0]
    is_long = limit > at + JUDGED
    if setting.quote and (is_long or "\\" in word):
        stops.append(setting.line_break)
    if setting.quote and (is_long or setting.quote[-1] in word):
        quote = rf"(?<!\\){re.escape(setting.quote)}|(?<=\\\\){setting.quote[-1]}"
        stops.append(f"(?:{quote}){_AFTER_QUOTE}")
    if setting.separator:
        stops.append(_NEXT_FIELD[setting.separator])
    if not setting.starts_line:
        stops.append("，|。|；|）|、|”|」")
    stop = re.compile("|".join(stops)).search(text, at, limit)
    end = stop.start() if stop else limit
    return Value(at, text[at:end], ends_line=bool(re.match(_LINE_END, text[end : end + JUDGED])))


def _quoted(text: str, at: int, setting: Setting, limit: int) -> Value | None:
    """None also if the quote is not closed: then it is the value's first character."""
    opening = re.compile(_OPENING).match(text, at)
    if not opening or (
        opening[1] == setting.quote
        and re.match(r"[\s,;)+]", text[opening.end() : opening.end() + 1])
    ):
        return None
    start, quote = opening.end(), opening[1]
    line = text[start:limit].partition("\n")[0]
    after = _AFTER_LAST_QUOTE if setting.starts_line and not setting.quote else _AFTER_QUOTE
    end = len(line) if start + len(line) == limit < len(text) else None
    for closing in re.finditer(re.escape(quote) + after, line):
        end = closing.start()
        if not line.endswith("\\", 0, end) or line.endswith("\\\\", 0, end):
            break
    return None if end is None else Value(start, line[:end], quoted=True)
