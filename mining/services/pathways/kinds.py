from mining.services.declarations import StudyKind

STUDIES: list[StudyKind] = []
