from mining.services.declarations import UploadKind

UPLOADS: list[UploadKind] = []
