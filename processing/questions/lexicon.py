"""The English that a model knows besides the names of its facts.

A word is listed only if it changes neither what is asked about the image nor whether the answer is yes or no. Any other
word, such as "fractured", "large" or "next", makes the model decline. Words that negate are in `idioms`.
"""

from .words import listed, nouns, verbs

AUXILIARIES = listed("is are was were am do does did has have had can could would might may will should shall must")
ASKING = listed("what which how where whereabouts")
NEGATIONS = listed("not n't no never neither without non")
POINTING = listed("this that these it here see looking")
GRAMMAR = (AUXILIARIES - {"will"}) | listed("""
    , a an the this that these those it its itself i me my we us our you your he she his her him they them their
    someone one be been being having there here of in on at to for from with by via as into onto under within along
    across through thru over during about among between per upon and or either if whether so then but also just any
    some such up please pls plz yes thanks thank sorry like let u given
""")
IMAGE = nouns("""
    image img picture pic photo photograph scan study exam examination film slice section frame file figure
    acquisition series shot capture upload attachment case example sample data imaging radiology screen dicom snapshot
    screenshot test investigation procedure specimen slide stack scout depiction
""")
KIND = nouns("type kind sort form category class variety mode style subtype classification")
# Ways to say that an image was made, to give it a name, to ask for an answer, and to say what it shows.
MAKING = verbs("""
    acquire take obtain make produce create generate capture perform scan image record collect shoot use employ
    utilise utilize apply carry conduct reconstruct reformat render run get come originate derive source base involve
    photograph examine
""") | listed("taken took made done shot got gotten came ran underwent undergo undergone")
NAMING = verbs("""
    call name label classify categorise categorize describe identify diagnose characterise characterize tag file class
    consider regard count qualify term interpret read recognise recognize report assign list put designate code log
    sort caption title annotate group index document dictate enter note write catalog catalogue
""") | listed("mark marks place places placing treat written wrote")
TELLING = verbs("""
    tell state specify give determine say provide indicate guess predict know wonder pick choose select suggest
""") | listed("told said known knew chosen chose gave curious idea")
SHOWING = verbs("""
    show display depict represent present demonstrate reveal illustrate picture visualise visualize see view look
    appear seem resemble contain include cover feature exhibit portray correspond match fit belong fall deal focus
    centre center target concern relate pertain point support favor constitute reflect orient orientate observe detect
    find spot notice suspect think believe assume suppose reckon feel agree confirm verify check conclude presume
    infer expect understand ask answer help want try bet judge assess evaluate mean happen turn prove attach upload
    send share administer inject receive talk refer decide clarify lean go study investigate hold suffer slice section
""") | listed("shown seen saw found thought understood sent lie lies went gone held felt proven cut")
COMMON_NOUNS = nouns("""
    question answer opinion impression assessment guess prediction call verdict sign evidence feature appearance
    indication characteristic fact statement claim chance possibility name label term word description result output
    product subject focus interest patient person field front glance instance doctor radiologist dermatologist
    physician clinician technician teacher friend tutor resident colleague student model level way choice option
    conclusion interpretation suspicion presence differential expert beginner hallmark
""")
REMARKS = COMMON_NOUNS | listed("""
    actually really truly indeed definitely certainly surely clearly obviously probably possibly perhaps maybe likely
    mainly mostly primarily principally chiefly predominantly essentially basically simply exactly precisely
    specifically currently now originally apparently presumably roughly broadly generally briefly quickly kindly
    honestly most very quite altogether entirely completely overall quick sure certain confident true correct accurate
    fair reasonable possible probable plausible visible evident apparent present consistent compatible suggestive
    indicative typical representative diagnostic medical clinical radiological radiologic digital main primary
    principal particular specific exact actual current general final underlying sounds safely confidently correctly
    double wise torn unsure accurately rightly technically officially literally seriously presently simple plain
    standard conventional regular ordinary routine classic real genuine single original relevant applicable
    dermoscopic dermatoscopic dermatological dermatologic histological suspicious diagnostically clinically
    radiologically anatomical anatomic anatomically
""")
FILLERS = GRAMMAR | IMAGE | KIND | MAKING | NAMING | TELLING | SHOWING | REMARKS

# Talk around a claim. Before "in the chest" or the like, one of these would name a finding, and is not accepted.
TALK_VERBS = verbs("""
    accept accompany accomplish account achieve acknowledge act address adhere admit adopt affirm aim allocate amount
    analyse analyze anticipate appreciate approve archive argue arise arrange arrive articulate ascertain ascribe
    assemble assert assist associate assure attempt attest attribute bear begin boil bring browse build calculate
    certify cite claim click commit communicate compile compose comprehend comprise compute concede concentrate concur
    confess conform connect consist construct contemplate contend contribute convey convince corroborate credit debate
    declare deduce deem deliver denote depend descend detail devote differentiate direct discern disclose discover
    discuss distinguish download draw earn elaborate embody emerge emphasise emphasize encapsulate enclose encode
    encompass encounter endorse enlighten ensure entail envision equal equate establish estimate execute exemplify
    exist explain explore export expose express extend extract figure fill flag follow forward frame fulfil fulfill
    furnish gather gauge gaze glean glimpse grab grant grasp guarantee hail hand handle hang hazard hear hedge
    highlight hint hope imagine implement imply import incline incorporate inform input insist inspect intend
    introduce isolate justify land lead learn lend leverage link load locate maintain manifest map meet mention mind
    nominate occupy occur offer opine opt organise organize outline output owe paste peg perceive phrase pin pinpoint
    play plot ponder pose possess post postulate prefer prepare proceed process proclaim profile project promise
    pronounce propose publish pull quote rank rate reach realise realize reassure recall recount recover register rely
    remain remark remind reply reside resolve resort respond result retrieve return review revise satisfy scroll
    search seek serve set settle showcase signal signify sit situate snap solve sound span speak speculate spell
    spring stamp stand stare stem stick store submit substantiate suit sum summarise summarize supply surmise survey
    swear sweep tally tend testify theorize tick top trace transfer translate traverse trust type uncover underlie
    undertake unveil validate venture voice volunteer vote vouch wager wait watch win wish witness word work worry
    yield
""")
TALK_NOUNS = nouns("""
    algorithm analysis analyst annotation anybody anyone app approach argument article aspect assertion assignment
    assumption atlas author basis batch belief blank box bucket bundle candidate card character chart classifier
    classmate clue collection comment concept confidence confirmation consideration consultant content context contour
    course coverage criteria criterion cue dad database dataset daughter decision definition demonstration derm
    designation determination dictation directory discussion doc documentation entry essay evaluation examiner excerpt
    expectation expertise explanation expression family father feeling fellow folder format gallery game gp gut header
    heading histology histopathology homework hunch husband hypothesis identification identity illustration indicator
    individual inference info information inquiry insight instinct instructor instrument intensity intern intuition
    item judgement judgment knowledge landmark language lecture lecturer lesson library logic manner matter member
    memory mentor message metadata mom moment morphology mother mum nature network notation notion nurse observation
    origin outcome overview pacs page panel paper paperwork parameter pathologist pattern perception pile pixel
    portrait practitioner premise presentation printout professional professor program proof property proposition
    protocol purpose query quiz radiographer reader reading recognition reference referral registrar rendition
    representation request requisition research researcher response reviewer rounds row scenario school scope
    selection sense sentence setting setup sheet signature situation software somebody son sonographer specialist
    specification spreadsheet story stuff submission suggestion summary supervisor task teaching team tech
    technologist terminology text textbook texture theme theory thing thumbnail tool topic trainee truth understanding
    user variant version viewer viewpoint wife worklist
""")
TALK_OTHERS = listed("""
    absolutely according accordingly additionally ahead albeit all almost alongside although amongst anyway arguably
    arose around authentic aware basic because behind believable both broad brought built candidly caught cheers
    commonly conceivable conceivably consequently conventionally credible cutting dealt dear dedicated definite
    definitive definitively deliberately descriptive despite directly distinctive distinctly dominant doubtless down
    drawn drew dumb each effectively especially essential even everyday evidently explicitly factual fairly faithful
    finally firmly foremost forgot forgotten formally forth frankly fully fundamentally further furthermore genuinely
    googled guy guys hence honest hopefully however hung hypothetical ideally identifiable implicit inherently
    instantly instead intuitively justifiable justified largely lay leading legitimate likelier likeliest likewise
    literal logical madam marked meant mere merely met mine moreover myself namely narrowed naturally necessarily
    nevertheless nonetheless notably obvious official once ones opened own particularly personally plainly positively
    practically precise predominant preliminary pretty prime professionally provisional pure purely q readily
    reasonably recognisable recognizable regarding reliably reportedly respect respectively rise sat sectional
    seemingly sensible silly sir solely somehow somewhat spoke spoken stood straight straightforward strictly strong
    strongly stupid supposedly technical tentative tentatively thereby therefore though thus thx together totally
    toward towards traditional training truthfully typically uh ultimately umm unambiguous unambiguously undoubtedly
    unequivocally ur valid visibly visual visually whatever whereby wherein whichever while whilst wholly yeah yep yo
    yourself
""")
TALK = TALK_VERBS | TALK_NOUNS | TALK_OTHERS
# "What is this?" asks about one of these, if it has one, unless that only stands for the answer.
THINGS = COMMON_NOUNS | TALK_NOUNS
OPINIONS = nouns("opinion impression assessment prediction verdict conclusion doctor dermatologist derm thing idea")
OPINIONS |= nouns("identity nature output histology histopathology")

# What may be said of a value that is the subject: "Is the spine visible?", but not "Is the spine typical?"
BEING_THERE = nouns("subject focus target part view frame") | listed("""
    visible present shown seen show shows showing appear appears displayed depicted included covered represented
    demonstrated visualised visualized pictured featured evident detected found contained studied assessed evaluated
    investigated administered injected identifiable recognisable recognizable main primary mainly mostly actually
    really clearly definitely even interest principal centre center attention question look looks looking see seeing
    what where not
""")
