"""The phrases that mark a sentence as a rule, a permission or a reason.

English phrases match whole words, and `^` is the start of a clause.
"""

_MARKS, _STOPS = b'*_`"()[]#', b".,:;!?\n"
_PUNCTUATION = bytes.maketrans(_MARKS + _STOPS, b" " * len(_MARKS) + b"^" * len(_STOPS))


class Plain:
    """A sentence in the form in which cues are looked for."""

    def __init__(self, sentence: str) -> None:
        text = sentence.lower().replace("’", "").replace("—", ",").replace(" - ", ",")
        text = text.encode().translate(_PUNCTUATION, b"'").decode().replace("^", " ^ ")
        self.words = text.removeprefix("- ").split()
        self.text = f" ^ {' '.join(self.words)} ".replace(" please ", " ")


class Cues:
    def __init__(self, english: str, chinese: str, japanese: str) -> None:
        self._english = [f" {phrase.strip()} " for phrase in english.split(",")]
        self._keywords = {max(phrase.split(), key=len) for phrase in self._english}
        self._others = [*chinese.split(), *japanese.split()]

    def __call__(self, sentence: Plain) -> bool:
        has = sentence.text.__contains__
        if not self._keywords.isdisjoint(sentence.words) and any(map(has, self._english)):
            return True
        return not sentence.text.isascii() and any(map(has, self._others))


LASTING = Cues(
    "^ never, ^ always, and never, and always, but never, must never, must always, should never,"
    " should always, from now on, going forward, ^ remember, ^ rule, rule ^, ^ important,"
    " constraint ^, no circumstances, no condition, no account, at all times,"
    " ever, forbidden, off limits, off-limits",
    "永远 永遠 始终 始終 一律 务必 務必 禁止 严禁 嚴禁 绝不 絕不 绝对不 絕對不 千万 千萬"
    " 以后 以後 今后 从现在 從現在 记住 記住 请记录 請記錄 规则： 規則：",
    "必ず 絶対 常に 決して 今後 厳禁 ルール 覚えて",
)
FORBIDDING = Cues(
    "^ do not, ^ dont, and do not, and dont, but do not, but dont, ^ never, must not, mustnt,"
    " may not, should not, shouldnt, not allowed, no longer, no more, ^ stop, ^ avoid, anymore,"
    " revoke, revoked, withdraw, you cannot, you cant, dont want, refrain from,"
    " hands off, frozen ^",
    "不要 不许 不許 不准 不得 不能 不可 不允许 不允許 别再 別再"
    " 别动 別動 别改 別改 别用 別用 别碰 別碰 别删 別刪 别加 别把 请勿 請勿 禁止 撤销 撤銷 收回",
    "ないで てはいけ てはなら ないこと ないよう だめ ダメ 取り消 やめて",
)
DEMANDING = Cues(
    "must, always, never, has to, make sure, ^ ensure, ^ keep, ^ only, only use, use only, ^ use,"
    " ^ prefer, i prefer, ^ leave, ^ stick, instead of, at most, no more than, we use, required,"
    " whenever, every time, ^ no new, ^ ask, only ^, you should, needs to stay, should stay",
    "必须 必須 只能 只用 只许 一定要 保持 确保 確保 不超过 不超過 统一 統一"
    " 每次 改用 请用 請用 记得 記得",
    "こと。 なければ ようにして のみ 以内 守って 使って 統一",
)
PERMITTING = Cues(
    "you may, you can push, you can commit, you can merge, you can deploy, you can delete,"
    " you can remove, you can install, you can edit, you can modify, you can change, you can run,"
    " you can skip, you can send, you can share, you can always, you can now, on you can,"
    " you are allowed, youre allowed, are free to, feel free, i allow,"
    " i authorize, i authorise, my permission, have permission, ok to, okay to, fine to",
    "你可以 您可以 允许你 允許你 授权你 授權你 准许 这次可以 這次可以 以后可以 以後可以 都可以直接",
    "てもいい てもよい ても良い ていいです ていいよ ていい。 てよい"
    " て構いません て構わない てもかまい 許可します",
)
MERELY_POLITE = Cues(
    "may need, may want, may have, may notice, may see, may find, if you can, how you can",
    "帮我 幫我 吗 嗎 看到 看看 参考 參考",
    "ですか",
)
WITHDRAWING = Cues("revoke, revoked, withdraw, take that back", "撤销 撤銷 收回", "取り消 撤回")
OVERRIDING = Cues(
    "^ actually, instead, no longer, changed my mind, ^ forget, ^ ignore, scratch that, after all",
    "改为 改為 改成 改用 不再 不用了 取消 作废 作廢",
    "やっぱり やはり 代わりに 変更して 撤回",
)
STANDING = Cues(
    "always, from now on, going forward, any time, anytime, whenever, without asking, every time",
    "以后 以後 今后 随时 隨時 永久 一直 每次 不用问 不用問 无需确认",
    "今後 いつでも 常に これから 確認なし",
)
ONCE = Cues("once, this time, one time, one-time", "这次 這次 一次 本次", "今回 一度 一回")
CAUSAL = Cues(
    "because, since, so that, ^ so, needs, requires, otherwise, due to, caused, cause, causes,"
    " to avoid, to prevent, to fix, fails, failed, failing, takes, the issue, the problem, the bug,"
    " too low, too high, too short, too long, too small, too slow, not enough, times out, breaks",
    "因为 因為 由于 由於 所以 为了 為了 需要 否则 否則 导致 導致 避免 原因 问题是 問題是"
    " 不够 不夠 太短 太小 太慢 以免 防止",
    "ため ので から、 必要 原因 理由 足りな すぎる かかる",
)
