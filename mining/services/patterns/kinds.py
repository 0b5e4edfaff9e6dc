from mining.services.declarations import StudyKind, UploadKind

STUDIES: list[StudyKind] = []
UPLOADS: list[UploadKind] = []
