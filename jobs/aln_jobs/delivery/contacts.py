"""The format of an ad platform's customer list. E-mail addresses are hashed earlier, by `ingestion.parsing.emails`."""

import re
from dataclasses import dataclass
from hashlib import sha256

import phonenumbers


@dataclass(frozen=True)
class ContactFormat:
    """How a destination expects hashed e-mail addresses and phone numbers.

    Attributes:
        header: The destination's names for the e-mail column and the phone column.
        email_hash_column: The column of `contacts` that is normalized and hashed by the destination's rules.
        phone_prefix: The text before the E.164 digits in the hashed string.
    """

    header: tuple[str, str]
    email_hash_column: str
    phone_prefix: str

    def hash_phone(self, phone: str, region: str | None) -> str | None:
        """Return the SHA-256 of the normalized `phone`, or `phone` in lower case if it is already a hash.

        An invalid number gives None, because a platform would accept its hash and never match it.
        """
        if re.fullmatch("[0-9a-fA-F]{64}", phone):
            return None if phone.lower() == sha256().hexdigest() else phone.lower()
        try:
            number = phonenumbers.parse(phone, region)
        except phonenumbers.NumberParseException:
            return None
        if not phonenumbers.is_valid_number(number):
            return None
        digits = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164).removeprefix("+")
        return sha256((self.phone_prefix + digits).encode()).hexdigest()
