"""Rewrites the many ways to say a thing into a few: asides go, and every negation becomes "not".

The patterns see a question's words between single spaces, with `#0` for a value's name and `@` for a fact's. They
match whole words, and apply in order.
"""

import re

from .medical import SUBJECTS

BE = "(?:is|are|was|were|do|does|did|has|have|had|can|could|would|should|must)"
SOME = "(?:something|anything|somewhere|anywhere|everything)"
NAME = r"(?:(?:a|an|the) )?#\d+"
WRONG = (
    "(?:wrong|incorrect|false|untrue|mistaken|inaccurate|erroneous|misleading|off the mark|a mistake|(?:an|in) error)"
)
RIGHT = "(?:right|best|better|proper|appropriate|suitable|fitting|apt|good|closest|safe|okay|ok|acceptable)"
SAYING = r"(?:say|assum|call|conclud|think|label|classif|categori|stat|describ|tell|believ|consider|rul|exclud|tag)\w*"
# What a value can be the right or the wrong one of.
LABEL = (
    r"(?:anatomical |imaging )?(?:label|name|term|tag|word|answer|entry|description|designation|category|call|guess|fit"
    r"|match|class|classification|explanation|diagnosis|example|body|plane|view|orientation|region|modality|sequence|@)"
)
FITS = r"(?:describ|fit|match|suit|explain|characteri|classif|categori|label|diagnos|call|identif|name|represent)\w*"
RATHER = "(?:not|rather than|instead of|in place of|as opposed to)"
ENDING = "(?:e|es|ed|s|ing)?"

# Each of these only looks like a choice, a negation or a further question.
ASIDES = [
    r"yes (?:or |, )?no|true or false|(?:right|correct) or wrong|whether or not|if you do n't mind",
    rf"or (?:not|no|am i {WRONG}|otherwise|(?:is (?:it|this) )?{SOME} (?:else|different))(?= ,|$)",
    r"or (?:is it )?(?:some other|another|a different) (?:\w+|@)$",
    rf", {BE} (?:n't )?(?:it|this|that|there|you|we|they|he|she)(?: not)?(?: so| right| correct| true| agree)?$",
    r", (?:no|(?:am i |is |sounds? |did \w+ get it )?right|(?:is|was) \w+ (?:ok|okay))$|(?<=\d) right$",
    r"agree or disagree|in the first place|after all|sanity check|^before we go on|(?:is it|it is) (?:ok|okay)(?= to)",
    rf"if i am not {WRONG}|(?:unless|(?:correct|tell) me if) i am {WRONG}|not sure|none other than",
    r"(?:no|without|beyond) (?:a |any )?(?:doubt|hedging)|by any chance|at all|right (?:now|here|away)|will you",
    r"^(?:ok|okay|well|hmm|um|hi|hello|hey)|good (?:morning|afternoon|evening)|excuse me",
    r"(?:never mind|forget|ignore|ignoring|regardless of|leaving aside) the \w+(?: part)?(?: and)?",
    r"(?:what|how) do you think ,|how (?:likely|probable|sure|confident|certain)|what about",
    rf"{SOME} like|positive for|(?<=\d) more$|in keeping|in line|(?:is it|it is) clear",
    r"(?:point|field) of view|(?:in|on|in your|in my) view|first (?:glance|look)|(?:at|on) hand|on board",
]
REWORDINGS = {
    rf"^({BE}) n't": r"\1",  # "Isn't this a CT?" expects a yes for a CT
    r"(?:i|we) (?:am|are|do|can|could) (?:not|n't) (?=(?:\w+ ){1,2}(?:if|whether|what|which)\b)\w+": "tell",
    r"(?:would|d) like|need to(?= know| fill| enter| label| find| tell)|^(?:i |we )?need(?= the)": "tell",
    r"let me know|make of": "tell",
    r"what (?:is|are) the (?:probability|chances?|likelihood|odds)|(?:is|was) (?:that|this) what": "is it",
    r"(?:i|it|be|he|she|they|that|we|i am|it is) right(?= to| in| that| if| about| when| ,|$)": "it correct",
    rf"{RIGHT} (to {SAYING}|{LABEL}|{FITS})": r"\1",
    rf"({FITS}) ((?:\w+ ){{0,2}})(?:best|better)": r"\1 \2",
    rf"({LABEL} #\d+) {RIGHT}": r"\1",
    r"more (?=like|consistent|in|suggestive|typical|probabl|of a)\w+": "",
    r"(turn|find|found|figur|work|point|carr|spell|mak|made|pick|set|bear|fill|com|cam)(\w*) out": r"\1\2",
    r"(?:to|can|could|would) (?:i |you |we )?place": "identify",
    r"(?:is|lies) behind|(?:shown|seen|image|picture|scan|photo|lesion) (?:above|below)": "this",
    r"the (?:above|following)": "this",
    r"strikes? (you|me|us) as": r"seem to \1",
    r"(?:so|it) too|as well": "",
    r"the other(?= #\d+ \w+s\b)|(?:the )?inside of|close up|post injection(?= #)": "",
    r"(bears?|works?) (that|this|it) out": r"\1 \2",
    r"(?:you|i|we) place": "you call",
    r"\w+(?:ologist|omist)s?": "doctor",
    r"i am new to this|(?:would be|am) grateful|(?:kindly|please|you) advise|the order (?=was|is|says)\w+": "tell",
    r"(?:be |are you |am i )?(?:able to|comfortable)|backs? (?:\w+ )?up|(?:come|came) back(?= as)": "",
    r"(?:the )?same as|parallel to|laid out|ended up|(?<=[a-z] )off(?= an? #)|full marks": "as",
    r"(?:your )?first (guess|impression|choice)|(look\w* at \w+) again": r"\1\2",
    r"(?:machine|scanner) (?=aimed|pointed|focused|centred|centered)\w+": "image focused",
    r"(?:family|means) of (?=imag|scan)(\w+)": r"kind of \1",
    r"imaging system": "scanner",
    r"(?:which|what) (?:way|direction)": "which plane",
    r"sign (this|it) out": r"call \1",
    r"cross section(?:al)?": "section",
    r"tissue (signals?|intensit\w+)": r"\1",
    r"(?:diagnostic|clinical|dermoscopic) impression": "diagnosis",
    r"(?:from )?(?:after|following) (?:the )?(#\d+)": r"with \1",
    r"(?:before|prior to|when|at the time) (?:this|the|it|scanning|imaging|(?:mak|tak|acquir)ing)(?! #)": "for this",
    r"beforehand": "",
    # Choices.
    rf"(?:between|mix up|confuse|^of|^out of|only|down to|differential is) ({NAME}(?: \w+)?) (?:and|with)": r"\1 or",
    r"(?:always|often)(?= mix| confus| #| an? #)|the (?:two|three)|(?:another|the other)(?= sa(?:id|ys))": "",
    r"(?:can never|can n't) tell (#\d+) from": r"\1 or",
    r"or (?:rather|else|instead)|(?:and|or) or|nor": "or",
    r"with or without (#\d+)|with (#\d+) or without(?: it)?": r"\1\2 or non \1\2",
    r"or without": "or non",
    # Negations that stand around other words.
    r"(?<!the )(#\d+) free(?! of| from)": r"non \1",
    rf"(?:other|another|different|alternative|else) ((?:\w+ |@ ){{0,4}}?)(?:, )?{RATHER}": r"other \1 than",
    r"(?:other|another|different|separate|alternative) ((?:\w+ |@ ){1,5}?)(?:than|from|but|over|to)": r"\1 not",
    r"differs? (in \w+|in @) from|an alternative to": r"\1 not",
    rf"(?:a )?(?:poor|bad|unsuitable|inappropriate) ({LABEL})|(?:would|will) you correct me": r"not \1",
    r"elsewhere (in the body) than": r"\1 not",
    rf"rul{ENDING} ((?:\w+ )?{NAME} (?:\w+ )?)?out": r"\1 not",
    rf"(?:take|cross|strike|leave|count) ({NAME}) (?:off|out)": r"not \1",
    rf"{SOME}(?: that is| which is)?(?= not| n't| non)": "",
}
NEGATIONS = [
    rf"(?:{SOME}|any \w+|any @) but|{SOME} (?:else|different)(?: than| from| besides| but| apart from| other than)?",
    rf"(?:{SOME} )?(?:(?:other|rather|elsewhere) than|instead of|in place of|as opposed to|(?:apart|aside|away) from)",
    rf"(?:{SOME} )?(?:except(?: for)?|besides|excluding|outside(?: of)?|unlike|unrelated to|contrary to|at odds with)",
    rf"(?:{SOME} )?(?:different|distinct|differs?|deviates?|departs?) (?:from|than|to)",
    r"(?:free|clear|devoid) (?:of|from)|negative for|lack(?:s|ing|ed)?|absent|absence",
    rf"(?:disput|disprov|contest|contradict|object|doubt|invalidat|negat|preclud|refus|challeng|conflict){ENDING}",
    rf"(?:exclud|abandon|eliminat|dismiss|reject|discard|discount|disregard|disqualify|omitt?|skipp?|avoid){ENDING}",
    rf"(?:disagre|den[yi]|refut|forgo|withhold){ENDING}|withheld|refrain(?:ed)? from",
    r"(?:left|leave|kept|keep) out|cross off",
    r"(?:struck|stricken|crossed|taken|removed|dropped) (?:off|from)(?= the (?:list|differential))",
    r"(?:argu|rul|speak|go|count|bet|vot|weigh|point|decid|evidenc|lean)\w* against",
    r"fail(?:s|ed)? to|miss(?:es)? the mark|lose (?:the )?marks?|nothing(?: like| to do with)",
    r"unlikely|improbable|implausible|impossible|inconsistent|incompatible|wrongly|incorrectly|mistakenly|falsely",
    r"off the table|out of the question|out of place|a myth|a lie|a misconception|off base|be lying",
    r"mis(?:inform|label|classif|diagnos|identif|describ|nam|nomer|categori|fil|read|tagg|match|represent|characteri)\w*",
    rf"{WRONG}(?= to| that| in| if| for| about| when| calling| ,|$| {LABEL})",
    r"n't|no|never|neither|without",
]
# Questions in harmless words that are not about what the image shows.
ELSEWHERE = [
    r"(?:can|could|may|might|would|should|shall|must) (?:i|we|you|he|she|they|one|\w+ (?:patient|person|doctor))"
    r" (?:not |also )?(?:have|get|do|take|use|give|receive|undergo|make|perform|run|send|inject|administer|obtain"
    r"|try|scan|image|acquire|go for|opt for) (?!this|it|that|you|@|me (?:the|your) (?:@|name|type))\S+",
    r"(?:can|could|may) (?:i|we|you) (?:use this #\d+|reformat|reconstruct|export|upload|download|share|send)",
    r"(?:should|shall|must) (?:\S+ ){0,4}(?:be|been) (?:used|done|taken|given|made|performed|obtained|acquired"
    r"|scanned|imaged|injected|administered|checked|examined)",
    r"(?:do|did|does) (?:you|she|he|they) (?:like|want|prefer|work)|do you (?:do|use|have an? #\d+)|should be$|gone$",
    r"what (?:is|are) an? \S+$|what .* means?|explain(?: \S+)? #\d+ .*",
    r"(?:my|his|her|your|our|their) #\d+$|(?:got to the|take up|takes up) #\d+|the #\d+ part of the \w+$",
    r"(?:had|have) an? #\d+ done|(?:patient|he|she|i|you) had an? #\d+$",
]
# The same, for wordings that the rules above would take for a plain claim or its negation.
RELATIVE = "(?:mother|father|mom|mum|dad|wife|husband|son|daughter|friend|family|member)s?"
FINDING = "|".join(sorted(SUBJECTS | {"sign", "signs", "feature", "features", "@"}))
MISLEADING = [
    # Advice, the future and causes.
    r"(?:#\d+|@) (?:not )?(?:be )?(?:indicated(?!.)|avoided)|avoid (?:an? )?#\d+|candidate for",
    r"(?:patient|he|she) refus\w+",
    r"you (?:suggest|propose)(?: for .*| an? #\d+)?$|do about|(?:how|what)\b.* treat(?:ed)?(?!.* as\b)",
    r"(?:going|about) to (?:get|have|receive|be given|be done)|turn\w*(?: into)?(?: an?)? #\d+|(?:this|it) leads? to",
    rf"#\d+ (?:\w+ )?(?:result|relat|stem|aris|deriv|originat)\w* (?:from|to) {NAME}|(?:come|came|coming) back(?! as)",
    r"(?:come|came) #\d+$|what is (?:this|it) for$|what made (?:this|the) (?:lesion|mass|spot|tumor|#\d+)",
    # The grounds for an answer.
    r"how (?:was|is|were) (?:the|this) (?:diagnosis|finding|dx) \w+|what supports",
    r"what (?:is|are) the (?:evidence|features|signs)",
    # Other people.
    rf"{RELATIVE} (?:ever |also )?(?:have|has|had) {NAME}$|in (?:the|his|her|my) family(?! of)|^is the doctor {NAME}$",
    # A finding in a place, or beside another.
    rf"(?:there|see|shows?) (?:is |are )?(?:an? |any )?(?:{FINDING}) (?:in|on|within) the #\d+",
    r"(?:spot|mark|cut)s? (?:in|on) the #\d+$",
    r"the #\d+ (?:involved|cut|diagnostic|wrong|out of place)$|this #\d+(?: #\d+)? diagnostic$|#\d+ outside",
    rf"there {SOME} (?:other than|besides|apart from|except)",
    r"#\d+ (?:in|on|at|of) (?:the (?:hand|back|base|top(?! of)|front|gut)|both)|what is (?:around|under|behind) the",
    # Words that have another meaning here.
    r"(?:patient|his|her) (?:weight|pulse)(?! sequence)|(?:weight|pulse) of the patient|is the (?:weight|pulse|area)$",
    r"device (?:is (?:shown|seen|visible|present)|does the patient)|@ (?:follows|(?:comes|came) before)",
    r"(?:could|can|might) \w+ be (?:mistaken for|mis\w+ as)|(?:the|this) #\d+ (?:mis\w+|rejected|skipped)$",
    # A yes could confirm the doubt, or the thing itself.
    r"(?:n't|not|no) .* , (?:is|was) (?:it|this|there)$|hope .*(?:n't|not|no) .*",
    # On a request form, "rule out pneumonia" asks whether there is one.
    r"^(?:please )?(?:rule out|exclude)",
]


def whole_words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:(?<!\S)|(?<=\d)(?= ))(?:{pattern})(?!\S)")


RULES = [
    *((whole_words(pattern), "") for pattern in ASIDES),
    *((whole_words(pattern), plain) for pattern, plain in REWORDINGS.items()),
    *((whole_words(pattern), "not") for pattern in NEGATIONS),
]
IS_ELSEWHERE = whole_words("|".join(ELSEWHERE))
IS_MISLEADING = whole_words("|".join(MISLEADING))


def in_plain_words(words: list[str]) -> str:
    text = " ".join(words)
    for pattern, plain in RULES:
        text, count = pattern.subn(f" {plain} ", text)
        if count:
            text = " ".join(text.split()).strip(", ")
    return text
