"""Secrets that are known by their place: in an address, a header, a command or a tool's file."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from msgspec import Struct

from agent_relay.memory.secrets.cues import Cues
from agent_relay.memory.secrets.extent import setting_at, values_at, whole_end
from agent_relay.memory.secrets.values import (
    JUDGED,
    Secret,
    is_chosen,
    is_literal,
    is_random,
    is_recited,
    is_surely_chosen,
)

BLOCK_MARKS = (
    "PRIVATE KEY",
    "Private-Lines",
    "Static key",
    "kind: Secret",
    '"Secret"',
    "Cookie File",
    '"kty"',
)
"""In a text with one of these, a secret may be many lines from what tells that it is one."""


class Form(Struct, frozen=True):
    kind: str
    cues: str
    """The text holds one of these, in any case. They are parted by `|`."""
    pattern: str
    """Its group is the secret. If it has none, the secret is the value that follows it."""
    is_secret: Callable[[str], bool] = is_literal
    each: str = r"(?s)(.+)"
    """Finds the secrets in the group, if it holds several."""


def _is_long(value: str) -> bool:
    return is_random(value, 16)


def _is_said(value: str) -> bool:
    return is_chosen(value) or is_recited(value)


def _is_argument(value: str) -> bool:
    return is_literal(value) and not re.fullmatch(r"--?[a-z][a-z-]*(?:=.*)?|[\d.]+:\d+", value)


def _option(commands: str, option: str) -> Form:
    """A password that follows an option of one of the commands."""
    arguments = r"(?:\\\n|\\{3}n|(?! [|;&]+ |\\n)[^\n]){0,300}?"
    pattern = rf"(?:{commands}){arguments}(?<=\s){option}"
    return Form("password", commands, pattern, _is_argument)


def _piped_to(command: str, cue: str, user: str = "") -> Form:
    pattern = (
        rf"""(?:echo|printf) (?:-n )?["']?{user}(\S{{1,200}}?)["']? *\|[^\n|]{{0,120}}{command}"""
    )
    return Form("password", cue, pattern)


_USER = r"""\\?["']?[\w.@+\\${}/-]{0,80}"""
_TOKEN = r"([\w.~+/=:|!%-]++)"
_BREAK = r"(?:\s|\\+[nrt]|\d++(?:→|\t|\\t))"
# The body may be cut short, numbered by the tool that read it, or escaped inside JSON.
_KEY_BODY = (
    r"((?:(?:[^A-Za-z/]|\\[nrt]|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{0,200}){0,99}+"
    r"[A-Za-z0-9+/=]{16,}+)++"
    rf"(?:(?:{_BREAK}++[A-Za-z0-9+/=]{{1,15}}+){{1,2}}(?={_BREAK}++(?:-----END|Private-MAC)|\Z))?)"
)
# A password may hold `/` and `@`, so it ends at the last `@` that a host follows.
_URL_PASSWORD = (
    r"://[\w.%+$-]{0,64}+(?:@[\w.-]{1,64}+)?:(?!\d{2,5}(?:/[a-z@_]{2}|[\"'`),]\s))"
    r"((?:(?!://|\",\"|\\n[A-Z_]{3})\S){1,256})@"
    r"(?:[\w.%${}-]{1,200}+|\[[\da-f:]{2,40}\]|(?=/))(?:[:/?,;)\]><\s\"'`\\]|[^\x00-\x7f]|\Z)"
)
_SIGNED_URL = (
    r"[?&;](?:sig|(?:X-Amz-|X-Goog-)?[sS]ignature|code|jwt|appid|ak|jsessionid|PHPSESSID)"
    r"=([\w%+/=.~-]++)"
)
_SECRET_PATHS = (
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks"
    r"|office\.com/webhook(?:b2)?|hooks\.zapier\.com/hooks/catch|/bot/v2/hook|/hooks(?=/\w{26}\b)"
    r"|ifttt\.com/\S{0,80}/key|hook\.\w{1,9}\.make\.com|hc-ping\.com|pagerduty\.com/integration"
    r"|/build_hooks|/integrations/deploy|/webhook(?=/[\w-]{20})"
    r"|infura\.io/v3|alchemy\.com/v2)/([\w@/-]++)"
)
_AUTHORIZATION = rf"(?i:authorization)\W{{1,9}}[A-Za-z][A-Za-z-]{{2,20}} +{_TOKEN}"
_IDENTIFIED = r"""(?i:IDENTIFIED (?:WITH \w+ )?BY )(?=\\?['"]|\S+;)"""
_SEED_PHRASE = r"(?i:mnemonic|phrase)\W{0,3}[:=]\W{0,3}((?:[a-z]{3,8} ){11,23}[a-z]{3,8})"
_COOKIES = r"""(?i:cookies?)\\?["']?(?:[:=]| =)? ?\\?["']?((?:[\w.-]{1,80}+=[^\s;]*+(?:; ?)?)++)"""
_COOKIE = r"=\"?([^\s;\"'\\]++)"
_NEW_LINE = r"(?:\r?\n|\\n)(?:[ \d]{0,8}[→\t]|[ \d]{0,8}\\t)?"
# A Kubernetes Secret names its values freely. Its `kind` may come before or after them.
_KIND = r"kind\"?: \"?Secret\b"
_FIELD = rf"""{_NEW_LINE} {{2,20}}+"?[\w.-]{{1,80}}+"?: (?:(?!\\n)\S)++"""
_DATA = rf"""(?:data|stringData)"?:(?: \{{)?((?:{_FIELD}){{1,200}}+)"""
_DATUM = r""": ["']?((?:(?!\\n|["'],?(?:\s|$))\S)++)"""
_NAMED_WEBHOOK = r"(?i:webhook(?:_?ur[il])?)\W{1,9}https?://[\w.:/-]{1,200}/([\w-]{20,}+)"
_PASSWORD_FOR = r"(?i:password (?:is generated )?for )[^\n]{1,60}?(?: is|:| =) "
# The password follows the user, who follows the host or the address if there is one.
_LOGIN_CALL = (
    r"(?:(?:login|WiFi\.begin)\(|(?:_connect|getConnection|PDO|mysqli|Sequelize|create_\w{0,5}user)"
    r"""\([^,\n]{1,200}, ?)\\?["'][\w.@+ -]{1,80}\\?["'], ?(?=b?\\?["'])"""
)
_KEY_CALL = (
    r"(?:login\(|Fernet\(|jwt\.(?:sign|verify|encode|decode)\([^\n]{1,200}?, ?)"
    r"""(?=b?\\?["'])"""
)
# A user and a password, as people hand them over.
_PAIR = r"[\w.@+-]{2,64}+(?: ?/ ?|:)((?:(?!\\n)[!#-&(-_a-~]){6,64}+)"
_LOGIN_PAIR = (
    r"(?:og(?:ged)? ?in|ign in|ccount|red(?:ential)?s)\b"
    rf"(?:[^\n]{{0,40}}? (?:with|as|is|are|using)|:) `?{_PAIR}"
)
# A tool takes its token after a word such as `login`, at the end of the command.
_LOGIN_COMMAND = (
    r"(?<!fix)(?<!the) (?:login|unseal)(?: --?[a-z-]{1,20}){0,3} "
    r"""["']?([\w+/=.-]{20,}+)"""
)
_SAID = r"[\"'`“「]?((?:(?!\\n)[!#-&(-_a-~]){6,}+)"
_IS = r"(?:[是为為は:：= *]|改成|改为|设置?[为成]|重置为|就是){0,5}"
_PASSWORD_WORDS = "密码|密碼|口令|授权码|パスワード|비밀번호|ароль"
_ACCOUNT_WORDS = "账号|帐号|账户|用户名"
_KEY_WORDS = "密钥|秘钥|密鑰|金鑰|私钥|令牌"
_ID_THEN_KEY = r"""(?:AKIA[A-Z0-9]{16}|(?:LTAI|AKID)\w{12,32}+)\W{1,8}([A-Za-z0-9+/]{30,}+)"""
_PGPASS = r"(?<=[\w*]):(?:[56]43\d|\*):[\w*-]{1,64}:[\w*@.-]{1,64}:"

IN_TEXT = [
    Form(
        "private key",
        "private key",
        rf"BEGIN [A-Z ]{{0,20}}PRIVATE KEY[A-Z ]{{0,6}}-----{_KEY_BODY}",
        bool,
    ),
    Form("private key", "private-lines", rf"Private-Lines: \d++{_KEY_BODY}", bool),
    Form("private key", "static key", rf"BEGIN OpenVPN Static key V1-----{_KEY_BODY}", bool),
    Form("private key", '"kty', r'"(?:d|p|q|dp|dq|qi|k)\\?": ?\\?"([\w-]++)', _is_long),
    Form("authorization header", "authorization", _AUTHORIZATION, is_random),
    Form("authorization header", "bearer ", rf"(?:[Bb]earer|BEARER) +{_TOKEN}", _is_long),
    Form("authorization header", "basic ", r"Basic ([A-Za-z0-9+/]{16,}+=*)", _is_long),
    Form("cookie", "cookie|cookie=|cookie file", _COOKIES, _is_long, _COOKIE),
    Form("cookie", "cookie file", r"\t(?:TRUE|FALSE)\t\d+\t\S+\t(\S+)", _is_long),
    Form("webhook", "hooks.slack.", _SECRET_PATHS, _is_long),
    Form("webhook", "webhook_url|webhookurl|webhook=|webhook:", _NAMED_WEBHOOK, _is_long),
    Form("password", "@tcp(", r"\b\w{1,32}:(\S{1,128})@tcp\("),
    Form("password", "sqlplus|:thin:", r"(?:sqlplus (?:-\w )?|thin:)\w{1,32}/(\S{1,128})@"),
    Form("password", ":543|:6432:|:*:", _PGPASS),
    Form("password", "identified by|_password by", _IDENTIFIED),
    Form("password", "password for |password is generated", _PASSWORD_FOR, is_chosen),
    Form(
        "password",
        "as the password|as password",
        r"(?<!\S)(\S{6,64}) as (?:the )?password",
        is_surely_chosen,
    ),
    Form(
        "password",
        "app password",
        r"(?i:app password)[ is:=\"']{1,6}((?:[a-z]{4} ){3}[a-z]{4})\b",
        is_literal,
    ),
    Form(
        "password",
        "login(|connect(|connection(|pdo(|mysqli(|sequelize(|_user(|superuser(|wifi.begin(",
        _LOGIN_CALL,
        is_chosen,
    ),
    Form(
        "key", "login(|fernet(|jwt.sign(|jwt.verify(|jwt.encode(|jwt.decode(", _KEY_CALL, _is_long
    ),
    Form(
        "password",
        "login:|login with|login as|login is|log in |sign in |logged in "
        "|account:|creds:|credentials:",
        _LOGIN_PAIR,
        is_surely_chosen,
    ),
    Form("key", " login |operator unseal", _LOGIN_COMMAND, _is_long),
    Form("password", "/p:", r"/u:\S{1,80} /p:"),
    Form("password", "bbitmqctl", r"rabbitmqctl (?:add_user|change_password) \S{1,80} "),
    Form("password", "wpa_passphrase ", r"wpa_passphrase \S{1,80} ", is_chosen),
    Form("password", "bcrypt.hash", r"bcrypt\.hash\w{0,4}\((?=b?\\?['\"])", is_chosen),
    Form("password", "pin:", r"\bPIN: (\d{4,8})\b"),
    Form("cookie", "cookie=|phpsessid=", r"(?:COOKIE|PHPSESSID)=", _is_long),
    _piped_to("secret (?:put|create|set)", "wrangler secret|docker secret|gh secret"),
    _piped_to("chpasswd", "chpasswd", user=r"[\w.-]{1,32}:"),
    Form("seed phrase", "mnemonic|seed_phrase|seed phrase", _SEED_PHRASE, bool),
    Form("key", ': secret|: "secret"', rf"{_DATA}(?=(?:\W|\\n|\d){{0,40}}{_KIND})", each=_DATUM),
    Form(
        "key",
        ': secret|: "secret"',
        rf"{_KIND}(?s:(?!kind: ).){{0,600}}?(?:(?<=\\n)|\b){_DATA}",
        each=_DATUM,
    ),
    Form("key", "akia|akid|('ltai|(\"ltai", _ID_THEN_KEY, _is_long),
    Form("Telegram token", ":aa", r"(?<!\d)(\d{6,12}:AA[\w-]{30,})", bool),
    Form("Azure secret", "q~", r"([\w.~-]{3}\dQ~[\w.~-]{31,})", bool),
]
IN_ADDRESSES = [
    Form("password", "@", _URL_PASSWORD),
    Form("key", "@", r"://([\w-]{20,200}+)(?::[\w-]{0,16})?@", _is_long),
    Form(
        "key",
        "sig=|signature=|code=|jwt=|appid=|?ak=|&ak=|sessid=|jsessionid=",
        _SIGNED_URL,
        _is_long,
    ),
    Form(
        "webhook", "hook|/deploy/|ifttt|hc-ping|pagerduty|infura|alchemy", _SECRET_PATHS, _is_long
    ),
]
IN_OTHER_SCRIPTS = [
    Form("password", _PASSWORD_WORDS, rf"(?:{_PASSWORD_WORDS}){_IS}{_SAID}", _is_said),
    Form("password", "ñ", rf"ontraseña{_IS}{_SAID}", _is_said),
    Form(
        "password",
        _ACCOUNT_WORDS,
        rf"(?:{_ACCOUNT_WORDS})(?:.?密码)?{_IS}{_PAIR}",
        is_surely_chosen,
    ),
    Form("key", _KEY_WORDS, rf"(?:{_KEY_WORDS}){_IS}{_SAID}", _is_long),
]
IN_COMMANDS = [
    _option("curl", rf"(?:-[a-zA-Z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =]){_USER}:"),
    Form("key", "curl", r"""\s(?:-u|--user) ["']?([\w-]{16,200}+):""", _is_long),
    Form("cookie", "curl", r"""\s-b \\?["']?([^\n"']++)""", _is_long, _COOKIE),
    _option("http |https ", rf"(?:-a|--auth)[ =]{_USER}:"),
    _option("mysql|mariadb|7z|unrar", r"-p(?=\S)(?!(?:ort|assword|rotocol)\b)"),
    Form("password", "sshpass", r"sshpass -p ?", _is_argument),
    _option(" login |mongosh |mongo |mongodump|mongorestore|mongoexport|cqlsh|cypher-shell", "-p "),
    _option("sqlcmd|bcp |isql|zip |mosquitto_|ipmitool", "-P ?"),
    _option("twine ", "-p "),
    _option("nuget push", "-k "),
    Form("key", "secret set", r"secret set [^\n]{0,200}?(?:-b|--body|--value)[ =]"),
    _option("redis-cli|valkey-cli", "-a "),
    _option("ldapsearch|ldapadd|ldapmodify|ldapwhoami|add-generic-password", "-w "),
    _option("smbclient|rpcclient", rf"-U ?{_USER}%"),
    _option("lftp", rf"-u {_USER},"),
    _option("ssh-keygen", "-[NP] "),
    _option("openssl", "(?:-k |-pass(?:in|out|word)? pass:)"),
    _option("htpasswd", r"-\w{0,4}b\w{0,4} (?:[\w~-]{0,40}[./][\w./-]{0,80} )?[\w.@-]{1,40} "),
    _piped_to("(?:-stdin|--with-token)", "--password|--with"),
    _piped_to("sudo -S", "sudo -s"),
    Form("password", "securestring", r"ConvertTo-SecureString (?:-String )?(?=\\?['\"])"),
]

# A command is looked at only if it has one of these options.
_OPTION = (
    r"-(?<= -)(?:[pP]|[awkN] |[a-zA-Z]{0,4}[uU]|\w{0,4}b\w{0,4} |S(?<=sudo -S)|As|String"
    r"|-(?:user|proxy-|auth|body|value|password|with))"
)
_REACH = 300
_ASCII = bytes(range(128))


def _by_cue(forms: list[Form]) -> dict[str, list[Form]]:
    table: dict[str, list[Form]] = {}
    for form in forms:
        for cue in form.cues.split("|"):
            table.setdefault(cue, []).append(form)
    return table


_TEXT, _ADDRESS, _SCRIPT, _COMMAND = map(
    _by_cue, (IN_TEXT, IN_ADDRESSES, IN_OTHER_SCRIPTS, IN_COMMANDS)
)
_TEXT_CUES = Cues(_TEXT)


def find(text: str, lower: str) -> Iterator[Secret]:
    address, option = _marks()
    forms = [form for cue in _TEXT_CUES.held_by(lower) for form in _TEXT[cue]]
    if ":" in text and (addresses := address.findall(lower)):
        forms += _cued(_ADDRESS, " ".join(addresses))
    if not text.isascii():  # most such texts have few such characters
        forms += _cued(_SCRIPT, text.encode(errors="ignore").translate(None, _ASCII).decode())
    if "-" in text and option.search(text):
        leads = (lower[max(0, o.start() - _REACH) : o.end()] for o in option.finditer(text))
        commands = (lead.replace("\\\n", "").rpartition("\n")[2] for lead in leads)
        forms += _cued(_COMMAND, "\n".join(commands))
    for form in dict.fromkeys(forms):
        yield from _matches(text, form)


@cache
def _marks() -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(r"://\S*"), re.compile(_OPTION)


def _cued(table: dict[str, list[Form]], text: str) -> list[Form]:
    return [form for cue in table if cue in text for form in table[cue]]


def _matches(text: str, form: Form) -> Iterator[Secret]:
    done = 0
    for match in re.finditer(form.pattern, text, re.ASCII):
        if match.re.groups:
            inner = re.compile(form.each).finditer(text, *match.span(1))
            yield from ((*m.span(1), form.kind) for m in inner if form.is_secret(m[1][:JUDGED]))
        elif match.end() >= done:
            setting = setting_at(text, match.end(), in_command=True)
            value = values_at(text, match.end(), setting)[-1]
            if form.is_secret(value.text):
                done = whole_end(text, match.end(), setting, value)
                yield value.start, done, form.kind
