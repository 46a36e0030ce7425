// A client on the C++ OpenIGTLink library, for test_live.py.
//
// Usage: igtl_client PORT COLUMNS ROWS, then the 12 numbers of the matrix from index to RAS about the slice's centre,
// column by column. It sends each float32 slice on its input without a time stamp, and prints the reply.

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <igtlClientSocket.h>
#include <igtlImageMessage.h>
#include <igtlMessageHeader.h>
#include <igtlStringMessage.h>
#include <igtlTransformMessage.h>

static bool receiveBody(igtl::Socket* socket, igtl::MessageHeader* header, igtl::MessageBase* message) {
  message->SetMessageHeader(header);
  message->AllocatePack();
  socket->Receive(message->GetPackBodyPointer(), message->GetPackBodySize());
  return message->Unpack(1) & igtl::MessageHeader::UNPACK_BODY;  // 1 checks the CRC
}

static bool printReply(igtl::Socket* socket) {
  auto header = igtl::MessageHeader::New();
  header->InitPack();
  if (socket->Receive(header->GetPackPointer(), header->GetPackSize()) != header->GetPackSize()) return false;
  header->Unpack();
  if (std::strcmp(header->GetDeviceType(), "TRANSFORM") == 0) {
    auto transform = igtl::TransformMessage::New();
    if (!receiveBody(socket, header, transform)) return false;
    float position[3];
    transform->GetPosition(position);
    std::printf("%s %f %f %f\n", transform->GetDeviceName(), position[0], position[1], position[2]);
  } else {
    auto text = igtl::StringMessage::New();
    if (!receiveBody(socket, header, text)) return false;
    std::printf("%s %s\n", text->GetDeviceName(), text->GetString());
  }
  return true;
}

int main(int, char** arguments) {
  auto socket = igtl::ClientSocket::New();
  if (socket->ConnectToServer("127.0.0.1", std::atoi(arguments[1])) != 0) return 1;
  igtl::Matrix4x4 matrix;
  igtl::IdentityMatrix(matrix);
  for (int n = 0; n < 12; ++n) matrix[n % 3][n / 3] = std::atof(arguments[4 + n]);
  float spacing[3];
  for (int axis = 0; axis < 3; ++axis) {
    spacing[axis] = std::hypot(matrix[0][axis], std::hypot(matrix[1][axis], matrix[2][axis]));
    for (int row = 0; row < 3; ++row) matrix[row][axis] /= spacing[axis];
  }
  while (true) {
    auto image = igtl::ImageMessage::New();
    image->SetDimensions(std::atoi(arguments[2]), std::atoi(arguments[3]), 1);
    image->SetSpacing(spacing);
    image->SetMatrix(matrix);
    image->SetScalarType(igtl::ImageMessage::TYPE_FLOAT32);
    image->SetEndian(igtl::ImageMessage::ENDIAN_LITTLE);
    image->AllocateScalars();
    if (std::fread(image->GetScalarPointer(), image->GetImageSize(), 1, stdin) != 1) return 0;
    image->Pack();
    socket->Send(image->GetPackPointer(), image->GetPackSize());
    if (!printReply(socket)) return 2;
  }
}
