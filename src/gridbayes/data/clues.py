"""Headers that say who a row is about."""

import re
from collections.abc import Mapping, Sequence

from gridbayes.data.request import Wanted, fold

_PERSON = (
    "student|pupil|learner|child|kid|candidate|examinee|person|participant|respondent|patient|player|athlete"
    "|employee|worker|member|user|customer|siswa|murid|peserta|mahasiswa|학생|schüler|élève|alumno|estudiante"
)
PERSON = rf"(?:{_PERSON})s?"
NAME = rf"(?:{PERSON}|full|first|last|family|given)?(?:name|surname)|nama(?:lengkap|{PERSON})?|(?:학생)?(?:이름|성명)"
ID = (
    rf"(?:{PERSON}|sis|sisuser|sislogin|login)?id(?:number)?|(?:{PERSON}|roll|admission|registration)(?:no|nr|number)"
    r"|(?:student)?email(?:address)?|username|login|nisn?|nim|(?:no|nomor)(?:induk|absen)|학번|출석번호"
    r"|dob|dateofbirth|birth(?:day|date)|tanggallahir|생년월일"
)
CLASS = (
    r"(?:class|section|school)(?:id|name|room)?|homeroom|cohort|kelas|rombel|sekolah|반|학급|학교|klasse|classe|clase"
)


def bare(header: str) -> str:
    """Return a header without case, spaces or punctuation, so that `Student ID` is `student_id`."""
    return re.sub(r"[\W_]", "", fold(header))


def is_a(kind: str, header: str) -> bool:
    return re.fullmatch(kind, bare(header)) is not None


def clue_positions(headers: Sequence[str], found: Mapping[str, int], wanted: Wanted) -> list[int]:
    """Return the columns that may show that rows with one label in the grouping column are different people."""
    if wanted.key is None or wanted.key not in found:
        return []
    # What the model observes differs from row to row, whatever it is called.
    skipped = {at for name, at in found.items() if name == wanted.key or name in wanted.optional}
    kinds = f"{id_of(wanted.key)}|{ID}|{CLASS}|{NAME}"
    return [at for at, header in enumerate(headers) if at not in skipped and is_a(kinds, header)]


def id_of(key: str) -> str:
    """Return the pattern of a header such as `school_id`, for the key `school`."""
    return f"{re.escape(bare(key))}(?:id|no|number|code)"
