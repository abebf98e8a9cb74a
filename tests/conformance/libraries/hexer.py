def to_hex(data: bytes) -> str:
    import binascii

    return binascii.hexlify(data).decode()
