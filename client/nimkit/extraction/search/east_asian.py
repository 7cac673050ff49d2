"""Numbers with Chinese, Japanese and Korean numerals: 二十, 3万5000, 삼만 원, 두 명."""

import re
from collections.abc import Iterator
from decimal import Decimal

from nimkit.extraction.search.number_words import Spelled

_DIGIT_NAMES = (
    "〇零영",
    "一壱壹일",
    "二弐贰貳两兩이",
    "三参叁參삼",
    "四肆사",
    "五伍오",
    "六陆陸육",
    "七柒칠",
    "八捌팔",
    "九玖구",
)
_DIGITS = str.maketrans({name: str(digit) for digit, names in enumerate(_DIGIT_NAMES) for name in names})
_SCALE_NAMES = {"十拾십": 1, "百佰백": 2, "千仟천": 3, "万萬만": 4, "億亿억": 8, "兆조": 12}
_SCALES = {name: 10**power for names, power in _SCALE_NAMES.items() for name in names}
_PART = re.compile(r"[0-9][0-9,]*(?:\.[0-9]+)?|[^ ]")

HAN_NUMERALS = "〇零一壱壹二弐贰貳两兩三参叁參四肆五伍六陆陸七柒八捌九玖十拾百佰千仟万萬億亿兆"
_FIGURES = r"[0-9]{1,16}+(?:,[0-9]{3}){0,4}(?:\.[0-9]{1,8})?"
# 千克 is a kilogram and 百分之 is "per cent".
_HAN_SCALE = r"(?:[十拾佰仟万萬億亿兆]|百(?!分)|千(?![克米瓦卡]))"
_HAN_DIGIT = "[〇零一壱壹二弐贰貳两兩三参叁參四肆五伍六陆陸七柒八捌九玖]"
_HAN = re.compile(
    rf"(?=[0-9{HAN_NUMERALS}])(?<![0-9])(?:{_FIGURES} ?{_HAN_SCALE}|{_HAN_SCALE}|{_HAN_DIGIT}){{1,24}}"
    rf"(?:(?<=[十百千万萬億亿兆]){_FIGURES}|"
    rf"[点點]{_HAN_DIGIT}{{1,8}}(?![十分刻]){_HAN_SCALE}?)?"
)
_HAN_COUNTER = re.compile(
    "[つ円圓元块塊角人名个個件本冊枚台部回次点點箱袋杯瓶泊晚夜天日月年歳岁歲週周間间室"
    "階层層号號位张張只条條份套辆倍割時时分秒匹頭着足社ヶか]"
)
_NOT_NUMBERS = re.compile(
    "万一|万万|千万[不别要]|十分[なにだで]|一番|一部[のをがは分]|一時的|一方|参[加照考]|一点[也都儿]"
)
_KOREAN_COUNTER = "(?:원|명|개|분|장|권|대|병|잔|박|살|번|마리|시간|달|사람|건|층|년|달러)"
_KOREAN = re.compile(
    rf"(?<![0-9.,])(?:{_FIGURES}[십백천만억조]{{1,3}}(?: (?=[0-9]{{1,4}}(?:,[0-9]{{3}})?[십백천만원]))?){{1,6}}"
    rf"(?:{_FIGURES})?"
    rf"|(?:(?<![가-힣0-9])|(?<=금))(?!일금)(?:[일이삼사오육칠팔구]?[십백천만억](?:(?<=[만억]) )?){{1,12}}"
    rf"[일이삼사오육칠팔구]?"
    rf"(?= ?{_KOREAN_COUNTER})"
)
_NATIVE_TENS = {
    "열": 10,
    "스물": 20,
    "스무": 20,
    "서른": 30,
    "마흔": 40,
    "쉰": 50,
    "예순": 60,
    "일흔": 70,
    "여든": 80,
    "아흔": 90,
}
_NATIVE_ONES = {"한": 1, "두": 2, "세": 3, "네": 4, "다섯": 5, "여섯": 6, "일곱": 7, "여덟": 8, "아홉": 9}
_NATIVE_ONES |= {"하나": 1, "둘": 2, "셋": 3, "넷": 4}
NATIVE_KOREAN = rf"(?=[가-힣])(?P<tens>{'|'.join(_NATIVE_TENS)})?(?P<ones>{'|'.join(_NATIVE_ONES)})?"
_NATIVE = re.compile(rf"(?<![가-힣]){NATIVE_KOREAN}(?<=[가-힣])(?:(?= ?{_KOREAN_COUNTER})|(?<=[나둘셋넷])(?![가-힣]))")
_HAS_HAN_NUMERAL = re.compile(f"[{HAN_NUMERALS}]")
_HAS_HANGUL = re.compile("[가-힣]")


def read_numerals(numerals: str, *, short_form: bool = False) -> Decimal | None:
    """The value of numerals, digits or a mix. In the short form of spoken Chinese, 三万五 is 35,000."""
    if numerals.isascii():
        return Decimal(numerals)
    parts = _PART.findall(re.sub("[点點]", ".", numerals.translate(_DIGITS)))
    groups: list[Decimal] = []
    section = Decimal(0)  # what is below the last 万 or 億
    last_scale = 0
    digits = None
    for part in parts:
        scale = _SCALES.get(part)
        if scale is None:
            if digits is not None or part == ".":
                return None
            digits = Decimal(part.replace(",", ""))
            continue
        if scale < 10_000:
            if section and scale >= last_scale:
                return None
            section += (digits or 1) * scale
        else:
            smaller = sum(group for group in groups if group < scale)
            groups = [group for group in groups if group >= scale]
            groups.append((smaller + section + (digits or 0) or Decimal(1)) * scale)
            section = Decimal(0)
        digits = None
        last_scale = scale
    if digits and short_form and last_scale and len(parts[-1]) == 1:
        digits *= last_scale // 10
    return sum(groups) + section + (digits or 0)


def read_native_korean(match: re.Match[str]) -> int:
    return _NATIVE_TENS.get(match["tens"], 0) + _NATIVE_ONES.get(match["ones"], 0)


def east_asian_numbers(text: str, *, is_japanese: bool) -> Iterator[Spelled]:
    if _HAS_HAN_NUMERAL.search(text):
        for match in _HAN.finditer(text):
            value = read_numerals(match[0], short_form=not is_japanese)
            if value is not None and _is_number(text, match):
                yield Spelled(value, *match.span())
    if _HAS_HANGUL.search(text):
        for match in _KOREAN.finditer(text):
            numerals = match[0].rstrip()
            # 제3조 is "article 3", and not three trillion.
            is_article = numerals.endswith("조") and not text.startswith(("원", " 원"), match.end())
            if not is_article and (value := read_numerals(numerals)):
                yield Spelled(value, match.start(), match.start() + len(numerals))
        for match in _NATIVE.finditer(text):
            yield Spelled(Decimal(read_native_korean(match)), *match.span())


def _is_number(text: str, match: re.Match[str]) -> bool:
    """Numerals are also parts of words and names, such as 一般 and 千葉. One alone needs a counter after it."""
    start, end = match.span()
    if _NOT_NUMBERS.match(text, start):
        return False
    if end - start > 1 or text.endswith(("第", "之"), 0, start) or _HAN_COUNTER.match(text, end):
        return True
    return not text[max(0, start - 1) : start].isalpha() and not text[end : end + 1].isalpha()
